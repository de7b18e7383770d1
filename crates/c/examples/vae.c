/* Runs the VAE with a seed, and prints its sample and its noise: vae MODEL [SEED]
 *
 *     cc vae.c $(pkg-config --cflags --libs tract-random) -o vae
 */
#include <stdio.h>
#include <stdlib.h>
#include <tract_random.h>

static void check(TractRandomStatus status) {
    if (status != TRACT_RANDOM_OK) {
        fprintf(stderr, "error: %s\n", tract_random_get_last_error());
        exit(1);
    }
}

/* Prints a tensor of floats. Nine digits tell any two apart. */
static void print(const char *kind, const char *name, TractRandomTensor tensor) {
    size_t len = tensor.datum_type == TRACT_RANDOM_F32;
    for (size_t axis = 0; axis < tensor.rank; axis++) {
        len *= tensor.shape[axis];
    }
    printf("%s %s:", kind, name);
    for (size_t index = 0; index < len; index++) {
        printf(" %.9g", ((const float *)tensor.data)[index]);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: vae MODEL [SEED]\n");
        return 2;
    }
    TractRandomModel *model;
    check(tract_random_model_load(argv[1], NULL, &model));

    float x[1][6] = {{0}};
    TractRandomTensor input = {TRACT_RANDOM_F32, 2, (size_t[]){1, 6}, x};
    TractRandomRequest *request;
    check(tract_random_request_create(&request));
    check(tract_random_request_set_input(request, "x", &input));
    check(tract_random_request_set_seed(request, argc > 2 ? strtoull(argv[2], NULL, 10) : 42));
    check(tract_random_request_set_capture_noise(request, true));

    TractRandomOutputs *outputs;
    check(tract_random_model_run(model, request, &outputs));
    TractRandomTensor z, noise;
    const char *stream;
    check(tract_random_outputs_get(outputs, "z", &z));
    check(tract_random_outputs_noise(outputs, 0, &stream, &noise));
    print("output", "z", z);
    print("noise", stream, noise);

    check(tract_random_outputs_destroy(&outputs));
    check(tract_random_request_destroy(&request));
    check(tract_random_model_destroy(&model));
    return 0;
}
