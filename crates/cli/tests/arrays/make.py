"""Write the arrays of the command's tests, in the forms that NumPy saves. Run it in this folder."""

import numpy as np

x = np.arange(1, 7, dtype="f4").reshape(2, 3)
np.savez("plain", x=x)
np.savez_compressed("compressed", x=x)
np.savez("fortran", x=np.asfortranarray(x))
np.savez("big_endian", x=x.astype(">f4"))
np.savez("f64", x=x.astype("f8"))
np.savez("i64", x=x.astype(">i8"))
np.savez("large", x=np.full((2, 3), 2**24 + 1))
np.savez("fraction", x=x / 2)
np.savez("misnamed", x)
np.save("alpha", np.array([0.5, 1, 8], "f2"))
