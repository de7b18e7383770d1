/*
 * tract-random: runs ONNX and NNEF models with a seed per request, and samples distributions.
 * cbindgen writes this file from the library's source.
 *
 * Errors. A function that can fail returns a status, and tract_random_get_last_error() then says
 * why. No panic leaves the library. A null pointer is an error, except where a comment allows it,
 * and for an array without elements. After a failure, a result that is a pointer is null.
 *
 * Ownership. The library copies what it is given, and keeps no pointer of yours. What a function
 * creates is yours, until you hand its address to the matching _destroy function, which sets it to
 * null. Handles may be destroyed in any order. A const pointer that you get from a handle lives as
 * long as that handle. Text is UTF-8, and ends with a NUL.
 *
 * Threads. Any number of threads may use a handle at once through functions that take it as const,
 * so they may share a model, a session, a finished request and outputs. A call that takes a handle
 * without const, or destroys it, must be the only one on that handle. Any thread may make it.
 */

#ifndef TRACT_RANDOM_H
#define TRACT_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call ended. Later releases may add kinds of failure.
typedef enum {
  // It succeeded.
  TRACT_RANDOM_OK = 0,
  // An argument is null or invalid by itself, or a distribution refuses it.
  TRACT_RANDOM_ERROR_ARGUMENT = 1,
  // The system could not read a file.
  TRACT_RANDOM_ERROR_FILE = 2,
  // The model is damaged or refused, or an option is invalid or does not fit it.
  TRACT_RANDOM_ERROR_MODEL = 3,
  // An input, a seed or a saved state does not fit the model.
  TRACT_RANDOM_ERROR_REQUEST = 4,
  // A node failed on the values that it got, or has not as many rows as there are row seeds.
  TRACT_RANDOM_ERROR_RUN = 5,
} TractRandomStatus;

// An optimised model, which answers each request alone.
typedef struct TractRandomModel TractRandomModel;

// How a model is loaded and run. The values are checked on loading, which fails for a bad one with
// TRACT_RANDOM_ERROR_MODEL.
typedef struct TractRandomOptions TractRandomOptions;

// The tensors that a run gave. It owns their memory, which is aligned for their type.
typedef struct TractRandomOutputs TractRandomOutputs;

// The inputs of a run, and how it gets its noise. It belongs to no model.
typedef struct TractRandomRequest TractRandomRequest;

// A sequence of requests to one model, each of which draws the next noise of its streams. It has a
// lock of its own, so every function but the one that destroys it takes it as const.
typedef struct TractRandomSession TractRandomSession;

// An element type. The numbers are those of tract's C API.
typedef uint32_t TractRandomType;

// An input or an output of a model, which owns all that it points to.
typedef struct {
  // The name that the model's file gives it.
  const char *name;
  // The type of its elements, or 0 if C has none for them.
  TractRandomType datum_type;
  // The number of axes.
  size_t rank;
  // The length of each axis, or -1 where that is open.
  const int64_t *shape;
  // The symbol of each axis, such as "batch", or "" where it has none.
  const char *const *symbols;
} TractRandomTensorInfo;

// A view of a tensor. It owns nothing.
typedef struct {
  // The type of its elements.
  TractRandomType datum_type;
  // The number of axes, which is 0 for a scalar.
  size_t rank;
  // The length of each axis.
  const size_t *shape;
  // The elements, in row-major order and without gaps.
  const void *data;
} TractRandomTensor;

// A parameter of a distribution.
typedef struct {
  // Its name, such as "alpha".
  const char *name;
  // Its value, if `tensor` is null.
  double number;
  // Its values, which are broadcast to the output. A scalar tensor holds any 64-bit integer exactly.
  const TractRandomTensor *tensor;
} TractRandomParameter;

// Says which noise a buffer gets. The same stream always gives the same values.
typedef struct {
  // The stream's key, as for `tract-random sample --seed`.
  uint64_t seed;
  // Which of the key's independent tensors this is, from 0.
  uint64_t draw;
  // "philox", which null stands for, or the faster "xoshiro".
  const char *generator;
} TractRandomStream;

// What is added to one token's logit. -INFINITY bans the token.
typedef struct {
  // Its index in the vocabulary.
  int64_t token;
  // What is added.
  double bias;
} TractRandomTokenBias;

// How the token of one row is drawn. Start from tract_random_token_settings_default(). The stages
// apply in the order of the fields.
typedef struct {
  // The tokens whose logits are changed.
  const TractRandomTokenBias *bias;
  // Their number.
  size_t bias_count;
  // The tokens so far, to which the penalties apply.
  const int64_t *history;
  // Their number.
  size_t history_count;
  // Divides a positive logit of a token in the history, and multiplies a negative one.
  double repetition_penalty;
  // Is taken from the logit of a token in the history.
  double presence_penalty;
  // Is taken from a logit once for each time that its token is in the history.
  double frequency_penalty;
  // Divides the logits. 0 gives the first largest one.
  double temperature;
  // Keeps this many of the largest logits, or with 0 all.
  uint64_t top_k;
  // Of those, keeps the fewest largest that hold this share of the probability.
  double top_p;
  // Keeps those that are at least this many times as likely as the likeliest.
  double min_p;
} TractRandomTokenSettings;

// One byte, which is 0 for false.
#define TRACT_RANDOM_BOOL 1

// `uint8_t`
#define TRACT_RANDOM_U8 17

// `uint16_t`
#define TRACT_RANDOM_U16 18

// `uint32_t`
#define TRACT_RANDOM_U32 20

// `uint64_t`
#define TRACT_RANDOM_U64 24

// `int8_t`
#define TRACT_RANDOM_I8 33

// `int16_t`
#define TRACT_RANDOM_I16 34

// `int32_t`
#define TRACT_RANDOM_I32 36

// `int64_t`
#define TRACT_RANDOM_I64 40

// An IEEE 754 float of 16 bits.
#define TRACT_RANDOM_F16 50

// `float`
#define TRACT_RANDOM_F32 52

// `double`
#define TRACT_RANDOM_F64 56

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last failed call, or null if none has failed. The library owns it,
// and it lives until the thread's next failure or its end.
const char *tract_random_get_last_error(void);

// The library's version, such as "0.1.0". It lives as long as the program.
const char *tract_random_version(void);

// Creates the default options: the model as it is, on one thread.
TractRandomStatus tract_random_options_create(TractRandomOptions **options);

// Gives a symbolic dimension, such as "batch", a value.
TractRandomStatus tract_random_options_set_symbol(TractRandomOptions *options,
                                                  const char *symbol,
                                                  uint32_t value);

// Draws from "philox" or "xoshiro", or the numbers of "torch", "onnxruntime" or "tract". The default
// is what the model says, else "philox".
TractRandomStatus tract_random_options_set_generator(TractRandomOptions *options,
                                                     const char *generator);

// The threads that one request may use, from 1 to 1024. They change no bit of a result. By default there
// is one for each physical core.
TractRandomStatus tract_random_options_set_threads(TractRandomOptions *options,
                                                   size_t threads);

// The size above which an op may not make a tensor that is larger than its inputs. The
// default is 4 GiB.
TractRandomStatus tract_random_options_set_max_tensor_bytes(TractRandomOptions *options,
                                                            uint64_t bytes);

// Gives the `len` bytes of a file of ONNX external data, under the name that the model has for it.
// They are copied, and are freed with the options.
TractRandomStatus tract_random_options_add_external_data(TractRandomOptions *options,
                                                         const char *name,
                                                         const void *bytes,
                                                         size_t len);

// Destroys `*options`, which may be null.
TractRandomStatus tract_random_options_destroy(TractRandomOptions **options);

// Loads an ONNX file, an NNEF archive or an NNEF folder. `options` may be null.
TractRandomStatus tract_random_model_load(const char *path,
                                          const TractRandomOptions *options,
                                          TractRandomModel **model);

// Loads the `len` bytes of an ONNX file or of an NNEF archive. `options` may be null.
TractRandomStatus tract_random_model_load_bytes(const void *bytes,
                                                size_t len,
                                                const TractRandomOptions *options,
                                                TractRandomModel **model);

// The number of the model's inputs.
TractRandomStatus tract_random_model_input_count(const TractRandomModel *model, size_t *count);

// The number of the model's outputs.
TractRandomStatus tract_random_model_output_count(const TractRandomModel *model, size_t *count);

// Describes an input. They are in the file's order.
TractRandomStatus tract_random_model_input_info(const TractRandomModel *model,
                                                size_t index,
                                                TractRandomTensorInfo *info);

// Describes an output. They are in the file's order.
TractRandomStatus tract_random_model_output_info(const TractRandomModel *model,
                                                 size_t index,
                                                 TractRandomTensorInfo *info);

// What a user who comes from another engine should know of this model, a line for each. It is
// usually "".
TractRandomStatus tract_random_model_warnings(const TractRandomModel *model, const char **warnings);

// The same for requests without noise: why the model refuses them, or nothing if it does not.
TractRandomStatus tract_random_model_no_noise_warnings(const TractRandomModel *model,
                                                       const char **warnings);

// Answers a request, whatever came before it: the same seed and inputs give the same outputs.
// Without a seed the noise comes from the system's entropy. The request can be used again.
TractRandomStatus tract_random_model_run(const TractRandomModel *model,
                                         const TractRandomRequest *request,
                                         TractRandomOutputs **outputs);

// Destroys `*model`, which may be null. Its sessions and outputs live on.
TractRandomStatus tract_random_model_destroy(TractRandomModel **model);

// Creates a request without inputs or a seed.
TractRandomStatus tract_random_request_create(TractRandomRequest **request);

// Copies an input, in place of any earlier one of that name. A run converts another numeric type to
// the model's: floats may round, and no integer may change.
TractRandomStatus tract_random_request_set_input(TractRandomRequest *request,
                                                 const char *name,
                                                 const TractRandomTensor *tensor);

// Gives the request a seed of its own, in place of any earlier seeds. It wins over the nodes' seeds.
TractRandomStatus tract_random_request_set_seed(TractRandomRequest *request,
                                                uint64_t seed);

// Gives each row of the batch a seed, in place of any earlier seeds. A row then gets the
// noise that it would get alone under its seed.
TractRandomStatus tract_random_request_set_row_seeds(TractRandomRequest *request,
                                                     const uint64_t *seeds,
                                                     size_t count);

// Makes a seeded request one step of a loop, with noise of its own. The step must be below 2^32, and 0 is
// the request without a step.
TractRandomStatus tract_random_request_set_step(TractRandomRequest *request,
                                                uint64_t step);

// The same with a step for each row, which needs as many row seeds. A row then has the same noise
// whichever batch it is in, and whenever it joined.
TractRandomStatus tract_random_request_set_row_steps(TractRandomRequest *request,
                                                     const uint64_t *steps,
                                                     size_t count);

// With false, a run has no noise, and does not count as a draw: a continuous draw gives its mean, a
// discrete one its likeliest value, and Dropout acts as in inference. See
// tract_random_model_no_noise_warnings().
TractRandomStatus tract_random_request_set_noise(TractRandomRequest *request, bool has_noise);

// With true, a run keeps what each random node gives, for tract_random_outputs_noise().
TractRandomStatus tract_random_request_set_capture_noise(TractRandomRequest *request,
                                                         bool captures);

// Destroys `*request`, which may be null.
TractRandomStatus tract_random_request_destroy(TractRandomRequest **request);

// A view of the output that has this name.
TractRandomStatus tract_random_outputs_get(const TractRandomOutputs *outputs,
                                           const char *name,
                                           TractRandomTensor *tensor);

// The number of arrays of captured noise, which is 0 unless the request asked for them.
TractRandomStatus tract_random_outputs_noise_count(const TractRandomOutputs *outputs,
                                                   size_t *count);

// A view of what a random node gave. Its key is the node's stream name, and in a Loop or a Scan
// "STREAM#0", "STREAM#1" and so on.
TractRandomStatus tract_random_outputs_noise(const TractRandomOutputs *outputs,
                                             size_t index,
                                             const char **key,
                                             TractRandomTensor *tensor);

// Destroys `*outputs`, which may be null. That ends every view of them.
TractRandomStatus tract_random_outputs_destroy(TractRandomOutputs **outputs);

// Creates a session, whose noise comes from the system's entropy until it is seeded.
TractRandomStatus tract_random_session_create(const TractRandomModel *model,
                                              TractRandomSession **session);

// Starts over from this seed.
TractRandomStatus tract_random_session_reseed(const TractRandomSession *session, uint64_t seed);

// Starts over with a seed for each row of the batch.
TractRandomStatus tract_random_session_reseed_rows(const TractRandomSession *session,
                                                   const uint64_t *seeds,
                                                   size_t count);

// Answers the next request. One that fails, or has a seed of its own, leaves the session as it was.
TractRandomStatus tract_random_session_run(const TractRandomSession *session,
                                           const TractRandomRequest *request,
                                           TractRandomOutputs **outputs);

// The position of the session's streams, as JSON that the command and Python read too. Free it with
// tract_random_free_cstring().
TractRandomStatus tract_random_session_save_state(const TractRandomSession *session, char **json);

// Continues from a saved position. The state of a model with other streams is refused.
TractRandomStatus tract_random_session_load_state(const TractRandomSession *session,
                                                  const char *json);

// Frees the text of a saved state, which may be null.
void tract_random_free_cstring(char *text);

// Destroys `*session`, which may be null.
TractRandomStatus tract_random_session_destroy(TractRandomSession **session);

// Fills `buffer` with a tensor from a distribution, such as "gamma". `tract-random sample --help`
// lists them. Parameters that have a default may be left out.
//
// The buffer must be aligned for the type, and `buffer_bytes` must be the tensor's size. After a
// failure its contents are unspecified.
TractRandomStatus tract_random_sample(const char *distribution,
                                      const TractRandomParameter *parameters,
                                      size_t parameter_count,
                                      const TractRandomStream *stream,
                                      TractRandomType datum_type,
                                      size_t rank,
                                      const size_t *shape,
                                      void *buffer,
                                      size_t buffer_bytes);

// The settings with every stage off.
TractRandomTokenSettings tract_random_token_settings_default(void);

// Draws the next token for each of `rows` rows of `vocabulary` logits, which it does not change.
//
// `settings`, `tokens` and `logprobs` have one element for each row, and `logprobs` may be null. It gets the
// logarithm of each token's probability, under the law that it was drawn from. `seeds` and `steps` both
// have `seed_count` elements: one for each row, which makes the rows independent, or one for all.
TractRandomStatus tract_random_sample_tokens(const float *logits,
                                             size_t rows,
                                             size_t vocabulary,
                                             const TractRandomTokenSettings *settings,
                                             const uint64_t *seeds,
                                             const uint64_t *steps,
                                             size_t seed_count,
                                             int64_t *tokens,
                                             float *logprobs);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TRACT_RANDOM_H */
