/* Run a built model from C, on inputs of all ones where they are float32, and zeros elsewhere.
 *
 *     anchorfuse build MODEL -o model.so
 *     cc -I. examples/run_model.c ./model.so -o run_model
 *     ./run_model
 */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static int64_t count_elements(anchorfuse_tensor tensor) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < tensor.rank; axis++) count *= tensor.shape[axis];
  return count;
}

static anchorfuse_tensor with_memory(anchorfuse_tensor tensor) {
  tensor.data = calloc(count_elements(tensor) + 1, tensor.dtype & 0xff);
  if (!tensor.data) {
    perror("error");
    exit(1);
  }
  return tensor;
}

static void check(int status) {
  if (status != ANCHORFUSE_OK) {
    fprintf(stderr, "error: %s\n", model_status_message(status));
    exit(1);
  }
}

int main(void) {
  anchorfuse_tensor inputs[MODEL_INPUT_COUNT + 1], outputs[MODEL_OUTPUT_COUNT + 1];
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) {
    inputs[i] = with_memory(model_inputs[i]);
    if (inputs[i].dtype != ANCHORFUSE_FLOAT32) continue;
    for (int64_t n = 0; n < count_elements(inputs[i]); n++) ((float *)inputs[i].data)[n] = 1;
  }
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) outputs[i] = with_memory(model_outputs[i]);

  model_pool *pool;
  model_context *context;
  check(model_pool_create(2, &pool));
  check(model_context_create(pool, &context));
  check(model_run(context, inputs, MODEL_INPUT_COUNT, outputs, MODEL_OUTPUT_COUNT));
  model_context_destroy(context);
  model_pool_destroy(pool);

  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) {
    printf("%s:", model_output_names[i]);
    if (outputs[i].dtype == ANCHORFUSE_FLOAT32)
      for (int64_t n = 0; n < count_elements(outputs[i]) && n < 10; n++)
        printf(" %.7g", ((float *)outputs[i].data)[n]);
    printf("\n");
    free(outputs[i].data);
  }
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) free(inputs[i].data);
  return 0;
}
