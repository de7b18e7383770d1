/* Prints each key and the bytes of a model's noise, and then some tokens, for tests/test_same_noise.py:
 * noise MODEL SEED STEP */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tract_random.h>

static void print(const char *key, const void *data, size_t len) {
    printf("%s ", key);
    for (size_t byte = 0; byte < len; byte++) {
        printf("%02x", ((const uint8_t *)data)[byte]);
    }
    printf("\n");
}

static int print_tokens(uint64_t seed, uint64_t step) {
    static float logits[8 * 1000];
    const TractRandomTokenBias ban = {995, -INFINITY};
    const int64_t history[] = {996, 990, 996};
    TractRandomTokenSettings settings[8];
    int64_t tokens[8];
    float logprobs[8];
    for (int index = 0; index < 8 * 1000; index++) {
        logits[index] = (float)(index % 997) / 128;
    }
    for (int row = 0; row < 8; row++) {
        settings[row] = (TractRandomTokenSettings){&ban, 1, history, 3, 1.1, 0.25, 0.5, 0.8, 400, 0.95, 0.05};
    }
    if (tract_random_sample_tokens(logits, 8, 1000, settings, &seed, &step, 1, tokens, logprobs)) {
        return 1;
    }
    print("tokens", tokens, sizeof tokens);
    print("logprobs", logprobs, sizeof logprobs);
    return 0;
}

int main(int argc, char **argv) {
    TractRandomModel *model;
    TractRandomRequest *request;
    TractRandomOutputs *outputs;
    size_t count;
    if (argc != 4 || tract_random_model_load(argv[1], NULL, &model) ||
        tract_random_request_create(&request) ||
        tract_random_request_set_seed(request, strtoull(argv[2], NULL, 10)) ||
        tract_random_request_set_step(request, strtoull(argv[3], NULL, 10)) ||
        tract_random_request_set_capture_noise(request, true) ||
        tract_random_model_run(model, request, &outputs) ||
        tract_random_outputs_noise_count(outputs, &count)) {
        fprintf(stderr, "%s\n", argc == 4 ? tract_random_get_last_error() : "wrong usage");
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
        print(key, noise.data, len);
    }
    return print_tokens(strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
}
