/* Prints each key and the bytes of a model's noise, for tests/test_same_noise.py: noise MODEL SEED */
#include <stdio.h>
#include <stdlib.h>
#include <tract_random.h>

int main(int argc, char **argv) {
    TractRandomModel *model;
    TractRandomRequest *request;
    TractRandomOutputs *outputs;
    size_t count;
    if (argc != 3 || tract_random_model_load(argv[1], NULL, &model) ||
        tract_random_request_create(&request) ||
        tract_random_request_set_seed(request, strtoull(argv[2], NULL, 10)) ||
        tract_random_request_set_capture_noise(request, true) ||
        tract_random_model_run(model, request, &outputs) ||
        tract_random_outputs_noise_count(outputs, &count)) {
        fprintf(stderr, "%s\n", argc == 3 ? tract_random_get_last_error() : "wrong usage");
        return 1;
    }
    for (size_t index = 0; index < count; index++) {
        const char *key;
        TractRandomTensor noise;
        if (tract_random_outputs_noise(outputs, index, &key, &noise)) {
            return 1;
        }
        /* A type's last hexadecimal digit is its size. */
        size_t len = noise.datum_type & 0xf;
        for (size_t axis = 0; axis < noise.rank; axis++) {
            len *= noise.shape[axis];
        }
        printf("%s ", key);
        for (size_t byte = 0; byte < len; byte++) {
            printf("%02x", ((const uint8_t *)noise.data)[byte]);
        }
        printf("\n");
    }
    return 0;
}
