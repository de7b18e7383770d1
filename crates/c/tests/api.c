/* The library's promises, from C: api ONNX_MODELS_FOLDER. `.ci/c` runs it under valgrind. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tract_random.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == TRACT_RANDOM_OK)
#define FAILS(call, kind, words)                                                                   \
    EXPECT((call) == TRACT_RANDOM_ERROR_##kind && strstr(tract_random_get_last_error(), words))
#define IS_NULL(call) FAILS(call, ARGUMENT, "is null")

static void expect(bool holds, int line) {
    if (!holds) {
        const char *error = tract_random_get_last_error();
        fprintf(stderr, "api.c:%d failed. The last error: %s\n", line, error ? error : "none");
        exit(1);
    }
}

/* Up to two rows of the VAE's output. */
typedef struct {
    float values[2][4];
} Rows;

static TractRandomModel *vae;

static bool same(Rows a, Rows b) { return memcmp(&a, &b, sizeof a) == 0; }

static TractRandomRequest *request_of(size_t rows) {
    /* The input is a copy, and is converted from another type. */
    double x[2][6] = {{0}};
    TractRandomTensor input = {TRACT_RANDOM_F64, 2, (size_t[]){rows, 6}, x};
    TractRandomRequest *request;
    OK(tract_random_request_create(&request));
    OK(tract_random_request_set_input(request, "x", &input));
    return request;
}

static Rows take(TractRandomOutputs *outputs, const char *name) {
    Rows rows = {{{0}}};
    TractRandomTensor tensor;
    OK(tract_random_outputs_get(outputs, name, &tensor));
    EXPECT(tensor.datum_type == TRACT_RANDOM_F32 && tensor.rank == 2 && tensor.shape[1] == 4);
    memcpy(&rows, tensor.data, tensor.shape[0] * sizeof rows.values[0]);
    OK(tract_random_outputs_destroy(&outputs));
    EXPECT(outputs == NULL);
    return rows;
}

static Rows run(const TractRandomModel *model, const TractRandomRequest *request, const char *name) {
    TractRandomOutputs *outputs;
    OK(tract_random_model_run(model, request, &outputs));
    return take(outputs, name);
}

static Rows seeded(const TractRandomModel *model, uint64_t seed) {
    TractRandomRequest *request = request_of(1);
    OK(tract_random_request_set_seed(request, seed));
    Rows z = run(model, request, "z");
    OK(tract_random_request_destroy(&request));
    return z;
}

static Rows next(const TractRandomSession *session, size_t rows) {
    TractRandomRequest *request = request_of(rows);
    TractRandomOutputs *outputs;
    OK(tract_random_session_run(session, request, &outputs));
    OK(tract_random_request_destroy(&request));
    return take(outputs, "z");
}

static void tells_why_a_model_needs_its_noise(void) {
    TractRandomModel *model;
    const char *warnings;
    OK(tract_random_model_no_noise_warnings(vae, &warnings));
    EXPECT(!*warnings);
    OK(tract_random_model_load("../tests/unscaled_dropout", NULL, &model));
    OK(tract_random_model_no_noise_warnings(model, &warnings));
    EXPECT(strstr(warnings, "scale cannot be found"));
    OK(tract_random_model_destroy(&model));
}

static void describes_a_model(void) {
    size_t inputs, outputs;
    TractRandomTensorInfo info;
    const char *warnings;
    OK(tract_random_model_input_count(vae, &inputs));
    OK(tract_random_model_output_count(vae, &outputs));
    OK(tract_random_model_warnings(vae, &warnings));
    EXPECT(inputs == 1 && outputs == 3 && !*warnings);
    OK(tract_random_model_input_info(vae, 0, &info));
    EXPECT(!strcmp(info.name, "x") && info.datum_type == TRACT_RANDOM_F32 && info.rank == 2);
    EXPECT(info.shape[0] == -1 && !strcmp(info.symbols[0], "batch"));
    EXPECT(info.shape[1] == 6 && !*info.symbols[1]);
    OK(tract_random_model_output_info(vae, 2, &info));
    EXPECT(!strcmp(info.name, "std"));
    FAILS(tract_random_model_output_info(vae, 3, &info), ARGUMENT, "output 3");
}

static char bytes[1 << 16];

/* Reads a file into `bytes`, and gives its length. */
static size_t read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    size_t len = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return len;
}

static void runs_quantised_kernels_on_external_data(void) {
    TractRandomOptions *options;
    TractRandomModel *model;
    TractRandomRequest *request;
    OK(tract_random_options_create(&options));
    size_t len = read_file("shipped/quantised.data");
    OK(tract_random_options_add_external_data(options, "quantised.data", bytes, len));
    len = read_file("shipped/quantised.onnx");
    FAILS(tract_random_model_load_bytes(bytes, len, NULL, &model), MODEL, "is not given");
    OK(tract_random_model_load_bytes(bytes, len, options, &model));
    OK(tract_random_options_destroy(&options));

    TractRandomTensor x = {TRACT_RANDOM_F32, 1, (size_t[]){1}, (float[]){0}};
    OK(tract_random_request_create(&request));
    OK(tract_random_request_set_input(request, "x", &x));
    Rows errors = run(model, request, "errors");
    for (size_t kernel = 0; kernel < 4; kernel++) {
        EXPECT(errors.values[0][kernel] < 1e-3);
    }
    OK(tract_random_request_destroy(&request));
    OK(tract_random_model_destroy(&model));
}

static void loads_bytes_with_options(void) {
    size_t len = read_file("vae.onnx");

    TractRandomOptions *options;
    TractRandomModel *model;
    TractRandomTensorInfo info;
    OK(tract_random_options_create(&options));
    OK(tract_random_options_set_symbol(options, "batch", 1));
    OK(tract_random_options_set_threads(options, 2));
    OK(tract_random_model_load_bytes(bytes, len, options, &model));
    OK(tract_random_model_input_info(model, 0, &info));
    EXPECT(info.shape[0] == 1 && same(seeded(model, 7), seeded(vae, 7)));
    OK(tract_random_model_destroy(&model));

    OK(tract_random_options_set_threads(options, 1));
    OK(tract_random_options_set_generator(options, "xoshiro"));
    OK(tract_random_model_load_bytes(bytes, len, options, &model));
    EXPECT(!same(seeded(model, 7), seeded(vae, 7)));
    OK(tract_random_model_destroy(&model));

    OK(tract_random_options_set_max_tensor_bytes(options, 4));
    FAILS(tract_random_model_load_bytes(bytes, len, options, &model), MODEL, "limit");
    OK(tract_random_options_destroy(&options));
    model = vae;
    FAILS(tract_random_model_load_bytes(bytes, len / 2, NULL, &model), MODEL, "cannot read");
    EXPECT(model == NULL);
    FAILS(tract_random_model_load_bytes(NULL, 0, NULL, &model), MODEL, "");
    FAILS(tract_random_model_load("absent.onnx", NULL, &model), FILE, "absent.onnx");
}

static void seeds_rows_and_no_noise(void) {
    EXPECT(same(seeded(vae, 5), seeded(vae, 5)) && !same(seeded(vae, 5), seeded(vae, 6)));
    TractRandomRequest *request = request_of(2);
    TractRandomOutputs *outputs;
    EXPECT(!same(run(vae, request, "z"), run(vae, request, "z")));
    OK(tract_random_request_set_row_seeds(request, (uint64_t[]){5, UINT64_MAX}, 2));
    Rows both = run(vae, request, "z"), last = seeded(vae, UINT64_MAX);
    EXPECT(!memcmp(both.values[1], last.values[0], sizeof last.values[0]));

    OK(tract_random_request_set_row_seeds(request, (uint64_t[]){5}, 1));
    FAILS(tract_random_model_run(vae, request, &outputs), RUN, "1 row seeds");
    OK(tract_random_request_set_seed(request, 1));
    OK(tract_random_request_set_noise(request, false));
    EXPECT(same(run(vae, request, "z"), run(vae, request, "mu")));

    TractRandomTensor scalar = {TRACT_RANDOM_U8, 0, NULL, "a"};
    OK(tract_random_request_set_input(request, "x", &scalar));
    FAILS(tract_random_model_run(vae, request, &outputs), REQUEST, "\"x\"");
    EXPECT(outputs == NULL);
    scalar.datum_type = 99;
    FAILS(tract_random_request_set_input(request, "x", &scalar), ARGUMENT, "no element type");
    TractRandomTensor huge = {TRACT_RANDOM_F32, 2, (size_t[]){SIZE_MAX, 2}, "a"};
    FAILS(tract_random_request_set_input(request, "x", &huge), ARGUMENT, "overflows");
    FAILS(tract_random_request_set_input(request, "\xff", &huge), ARGUMENT, "UTF-8");
    OK(tract_random_request_destroy(&request));
}

static void keeps_a_session(void) {
    TractRandomModel *model;
    TractRandomSession *first, *second;
    char *json;
    OK(tract_random_model_load("vae.onnx", NULL, &model));
    OK(tract_random_session_create(model, &first));
    OK(tract_random_session_create(model, &second));
    OK(tract_random_model_destroy(&model));

    OK(tract_random_session_reseed(first, 9));
    EXPECT(same(next(first, 1), seeded(vae, 9)));
    OK(tract_random_session_save_state(first, &json));
    OK(tract_random_session_load_state(second, json));
    tract_random_free_cstring(json);
    FAILS(tract_random_session_load_state(second, "{"), ARGUMENT, "no saved state");
    Rows later = next(first, 1);
    EXPECT(same(later, next(second, 1)) && !same(later, seeded(vae, 9)));

    OK(tract_random_session_reseed_rows(first, (uint64_t[]){9, 9}, 2));
    Rows twins = next(first, 2);
    EXPECT(!memcmp(twins.values[0], twins.values[1], sizeof twins.values[0]));
    OK(tract_random_session_destroy(&first));
    OK(tract_random_session_destroy(&second));
}

static void samples(void) {
    TractRandomStream stream = {.seed = 42};
    TractRandomParameter gamma[] = {{.name = "alpha", .number = 2.5}, {.name = "scale", .number = 2}};
    size_t len = 10000, bytes = len * sizeof(float);
    float *x = malloc(bytes), first[2];
    OK(tract_random_sample("gamma", gamma, 2, &stream, TRACT_RANDOM_F32, 1, &len, x, bytes));
    double sum = 0;
    for (size_t index = 0; index < len; index++) {
        sum += x[index];
    }
    EXPECT(sum > 4.85 * len && sum < 5.15 * len);

    /* A shorter tensor is a prefix, and another draw or generator gives other values. */
    TractRandomStream streams[] = {stream, {42, 1, NULL}, {42, 0, "xoshiro"}};
    for (size_t index = 0, two = 2; index < 3; index++) {
        OK(tract_random_sample("gamma", gamma, 2, &streams[index], TRACT_RANDOM_F32, 1, &two, first, 8));
        EXPECT((memcmp(first, x, 8) == 0) == (index == 0));
    }
    FAILS(tract_random_sample("gamma", gamma, 2, &stream, TRACT_RANDOM_F64, 1, &len, x, bytes), ARGUMENT, "80000");
    FAILS(tract_random_sample("gamma", gamma, 2, &stream, TRACT_RANDOM_I32, 1, &len, x, bytes), ARGUMENT, "i32");
    FAILS(tract_random_sample("gamma", gamma, 2, &stream, TRACT_RANDOM_F32, 0, NULL, (char *)x + 1, 4), ARGUMENT, "aligned");
    FAILS(tract_random_sample("gamma", NULL, 0, &stream, TRACT_RANDOM_F32, 0, NULL, x, 4), ARGUMENT, "alpha");
    FAILS(tract_random_sample("gama", NULL, 0, &stream, TRACT_RANDOM_F32, 0, NULL, x, 4), ARGUMENT, "gamma");
    OK(tract_random_sample("normal", NULL, 0, &stream, TRACT_RANDOM_F32, 1, (size_t[]){0}, NULL, 0));
    free(x);

    /* Any byte but 0 is true. */
    TractRandomTensor certain = {TRACT_RANDOM_BOOL, 1, (size_t[]){2}, (uint8_t[]){0, 7}};
    TractRandomParameter p = {.name = "p", .tensor = &certain};
    bool coins[2];
    OK(tract_random_sample("bernoulli", &p, 1, &stream, TRACT_RANDOM_BOOL, 1, certain.shape, coins, 2));
    EXPECT(!coins[0] && coins[1]);
}

static void takes_steps_and_samples_tokens(void) {
    const uint64_t seeds[] = {5, 6}, steps[] = {17, 0}, too_late = 1ull << 32;
    TractRandomRequest *both = request_of(2), *alone = request_of(1);
    TractRandomOutputs *outputs;
    OK(tract_random_request_set_row_steps(both, steps, 2));
    FAILS(tract_random_model_run(vae, both, &outputs), REQUEST, "needs a seed");
    OK(tract_random_request_set_row_seeds(both, seeds, 2));
    OK(tract_random_request_set_seed(alone, 5));
    OK(tract_random_request_set_step(alone, 17));
    const Rows together = run(vae, both, "z"), first = run(vae, alone, "z");
    EXPECT(!memcmp(&together, &first, 4 * sizeof(float)));
    OK(tract_random_request_destroy(&both));
    OK(tract_random_request_destroy(&alone));

    const float logits[] = {1, 9, 2, 3, 1, 2};
    const int64_t history[] = {1, 3};
    int64_t tokens[2];
    TractRandomTokenSettings settings[2];
    settings[0] = settings[1] = tract_random_token_settings_default();
    settings[0].temperature = settings[1].temperature = 0;
    settings[0].history = settings[1].history = history;
    settings[0].history_count = 1;
    settings[0].presence_penalty = 8;
    OK(tract_random_sample_tokens(logits, 2, 3, settings, seeds, steps, 2, tokens, NULL));
    EXPECT(tokens[0] == 2 && tokens[1] == 0);
    FAILS(tract_random_sample_tokens(logits, 2, 3, settings, seeds, &too_late, 1, tokens, NULL), ARGUMENT, "2^32");
    IS_NULL(tract_random_sample_tokens(logits, 2, 3, settings, seeds, steps, 2, NULL, NULL));
    settings[1].history_count = 2;
    FAILS(tract_random_sample_tokens(logits, 2, 3, settings, seeds, steps, 2, tokens, NULL), ARGUMENT, "row 1");
}

static void refuses_null_arguments(void) {
    TractRandomModel *model = NULL;
    TractRandomOptions *options;
    TractRandomRequest *request = request_of(1);
    TractRandomSession *session;
    TractRandomOutputs *outputs, *none;
    TractRandomTensorInfo info;
    TractRandomTensor tensor = {TRACT_RANDOM_F32, 1, NULL, NULL};
    TractRandomStream stream = {0};
    const char *text;
    char *json;
    size_t count = 1;
    float value;
    OK(tract_random_model_destroy(&model));
    tract_random_free_cstring(NULL);

    IS_NULL(tract_random_options_create(NULL));
    OK(tract_random_options_create(&options));
    IS_NULL(tract_random_options_set_symbol(NULL, "N", 1));
    IS_NULL(tract_random_options_set_symbol(options, NULL, 1));
    IS_NULL(tract_random_options_set_generator(options, NULL));
    IS_NULL(tract_random_options_set_threads(NULL, 1));
    IS_NULL(tract_random_options_set_max_tensor_bytes(NULL, 1));
    IS_NULL(tract_random_options_destroy(NULL));
    OK(tract_random_options_destroy(&options));

    IS_NULL(tract_random_model_load(NULL, NULL, &model));
    IS_NULL(tract_random_model_load("vae.onnx", NULL, NULL));
    IS_NULL(tract_random_model_load_bytes(NULL, 5, NULL, &model));
    IS_NULL(tract_random_model_input_count(NULL, &count));
    IS_NULL(tract_random_model_output_count(vae, NULL));
    IS_NULL(tract_random_model_input_info(vae, 0, NULL));
    IS_NULL(tract_random_model_output_info(NULL, 0, &info));
    IS_NULL(tract_random_model_warnings(NULL, &text));
    IS_NULL(tract_random_model_no_noise_warnings(vae, NULL));
    IS_NULL(tract_random_model_run(NULL, request, &none));
    IS_NULL(tract_random_model_run(vae, NULL, &none));
    IS_NULL(tract_random_model_run(vae, request, NULL));
    IS_NULL(tract_random_model_destroy(NULL));

    IS_NULL(tract_random_request_create(NULL));
    IS_NULL(tract_random_request_set_input(request, "x", NULL));
    IS_NULL(tract_random_request_set_input(request, NULL, &tensor));
    IS_NULL(tract_random_request_set_input(request, "x", &tensor));
    tensor.shape = &count;
    IS_NULL(tract_random_request_set_input(request, "x", &tensor));
    IS_NULL(tract_random_request_set_seed(NULL, 1));
    IS_NULL(tract_random_request_set_row_seeds(request, NULL, 1));
    IS_NULL(tract_random_request_set_noise(NULL, true));
    IS_NULL(tract_random_request_set_capture_noise(NULL, true));
    IS_NULL(tract_random_request_destroy(NULL));

    IS_NULL(tract_random_session_create(NULL, &session));
    OK(tract_random_session_create(vae, &session));
    IS_NULL(tract_random_session_reseed(NULL, 1));
    IS_NULL(tract_random_session_reseed_rows(session, NULL, 1));
    IS_NULL(tract_random_session_run(session, NULL, &none));
    IS_NULL(tract_random_session_save_state(NULL, &json));
    IS_NULL(tract_random_session_save_state(session, NULL));
    IS_NULL(tract_random_session_load_state(session, NULL));
    IS_NULL(tract_random_session_destroy(NULL));

    OK(tract_random_session_run(session, request, &outputs));
    IS_NULL(tract_random_outputs_get(NULL, "z", &tensor));
    IS_NULL(tract_random_outputs_get(outputs, NULL, &tensor));
    IS_NULL(tract_random_outputs_get(outputs, "z", NULL));
    IS_NULL(tract_random_outputs_noise_count(outputs, NULL));
    IS_NULL(tract_random_outputs_noise(outputs, 0, NULL, &tensor));
    IS_NULL(tract_random_outputs_destroy(NULL));
    FAILS(tract_random_outputs_get(outputs, "y", &tensor), ARGUMENT, "\"y\"");
    FAILS(tract_random_outputs_noise(outputs, 0, &text, &tensor), ARGUMENT, "no noise 0");

    IS_NULL(tract_random_sample(NULL, NULL, 0, &stream, TRACT_RANDOM_F32, 0, NULL, &value, 4));
    IS_NULL(tract_random_sample("normal", NULL, 1, &stream, TRACT_RANDOM_F32, 0, NULL, &value, 4));
    IS_NULL(tract_random_sample("normal", NULL, 0, NULL, TRACT_RANDOM_F32, 0, NULL, &value, 4));
    IS_NULL(tract_random_sample("normal", NULL, 0, &stream, TRACT_RANDOM_F32, 1, NULL, &value, 4));
    IS_NULL(tract_random_sample("normal", NULL, 0, &stream, TRACT_RANDOM_F32, 0, NULL, NULL, 4));
    OK(tract_random_outputs_destroy(&outputs));
    OK(tract_random_session_destroy(&session));
    OK(tract_random_request_destroy(&request));
}

/* tract panics on this model's index. */
static void turns_a_panic_into_an_error(void) {
    TractRandomModel *model;
    TractRandomRequest *request;
    TractRandomOutputs *outputs;
    OK(tract_random_model_load("../tests/panics/on_running", NULL, &model));
    OK(tract_random_request_create(&request));
    int64_t index = 7;
    TractRandomTensor input = {TRACT_RANDOM_I64, 1, (size_t[]){1}, &index};
    OK(tract_random_request_set_input(request, "index", &input));
    FAILS(tract_random_model_run(model, request, &outputs), RUN, "an internal check failed");
    index = 1;
    OK(tract_random_request_set_input(request, "index", &input));
    OK(tract_random_model_run(model, request, &outputs));
    OK(tract_random_outputs_destroy(&outputs));
    OK(tract_random_request_destroy(&request));
    OK(tract_random_model_destroy(&model));
}

static void *on_another_thread(void *expected) {
    EXPECT(tract_random_get_last_error() == NULL);
    for (int round = 0; round < 20; round++) {
        EXPECT(same(seeded(vae, 3), *(Rows *)expected));
    }
    IS_NULL(tract_random_model_destroy(NULL));
    return NULL;
}

static void threads_share_a_model_and_no_error(void) {
    TractRandomModel *model;
    Rows expected = seeded(vae, 3);
    pthread_t threads[3];
    FAILS(tract_random_model_load("absent.onnx", NULL, &model), FILE, "absent.onnx");
    for (int index = 0; index < 3; index++) {
        EXPECT(!pthread_create(&threads[index], NULL, on_another_thread, &expected));
    }
    for (int index = 0; index < 3; index++) {
        pthread_join(threads[index], NULL);
    }
    EXPECT(strstr(tract_random_get_last_error(), "absent.onnx"));
}

static void *loads_runs_and_samples(void *unused) {
    loads_bytes_with_options();
    runs_quantised_kernels_on_external_data();
    seeds_rows_and_no_noise();
    keeps_a_session();
    samples();
    turns_a_panic_into_an_error();
    return unused;
}

static void works_on_a_stack_as_small_as_musls(void) {
    pthread_attr_t small;
    pthread_t thread;
    EXPECT(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10));
    EXPECT(!pthread_create(&thread, &small, loads_runs_and_samples, NULL));
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2 && !chdir(argv[1]) && *tract_random_version());
    OK(tract_random_model_load("vae.onnx", NULL, &vae));
    describes_a_model();
    loads_bytes_with_options();
    runs_quantised_kernels_on_external_data();
    seeds_rows_and_no_noise();
    tells_why_a_model_needs_its_noise();
    keeps_a_session();
    samples();
    takes_steps_and_samples_tokens();
    refuses_null_arguments();
    turns_a_panic_into_an_error();
    threads_share_a_model_and_no_error();
    works_on_a_stack_as_small_as_musls();
    OK(tract_random_model_destroy(&vae));
    puts("The C library keeps its promises.");
    return 0;
}
