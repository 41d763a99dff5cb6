/* The part of support.h that tests in .cu files use; nvcc is not given GStreamer's headers. */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

void test_init(int *argc, char ***argv);
void test_add(const char *path, void (*test)(void));
GpfExecutor *test_executor_new(GpfBackend backend);

G_END_DECLS
