"""Dask's workers each make their shards of one random array: python dask_shards.py

The values follow from the seed alone, whatever the chunks and the number of workers.
"""

import dask.array
import numpy as np
import tract_random


def main(rows: int = 10_000) -> None:
    noise = tract_random.default_rng(42).lazy.gamma(2.5, size=(rows, 10_000), dtype=np.float32)
    by_rows = dask.array.from_array(noise, chunks=(1000, -1))
    by_blocks = dask.array.from_array(noise, chunks=(500, 2500))
    mean, same = dask.compute(by_rows.mean(), (by_rows == by_blocks).all(), scheduler="processes")
    print(f"{noise}: mean {mean:.4f}, {'the same' if same else 'different'} in other chunks")


if __name__ == "__main__":
    main()
