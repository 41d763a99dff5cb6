/* Memory, executors, the sequencer, worker threads and the CPU quota. */
#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/cpu_quota.h"
#include "runtime/driver.h"
#include "scheduler/sequencer.h"
#include "support.h"

static GpfBytes *copy_to_memory_type(GpfExecutor *executor, GpfMemoryType memory_type,
                                     const guint8 *data, gsize size) {
  if (memory_type == GPF_MEMORY_DEVICE)
    return test_upload(executor, data, size);
  GpfBytes *bytes = gpf_bytes_new(gpf_executor_get_context(executor), memory_type, size, nullptr);
  memcpy(bytes->data, data, size);
  return bytes;
}

static void test_gather_concatenates_all_memory_types(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfExecutor) cpu_executor = test_executor_new(GPF_BACKEND_CPU);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  int memory_type_count = test_get_backend() == GPF_BACKEND_CUDA ? GPF_MEMORY_TYPE_COUNT : 1;

  for (gsize total_size = 1; total_size < 64 * GPF_MIB; total_size *= 6) {
    g_autoptr(GBytes) expected = test_generate_bytes(random, total_size);
    const guint8 *data = g_bytes_get_data(expected, nullptr);
    g_autoptr(GPtrArray) slices = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
    for (gsize offset = 0; offset < total_size;) {
      gsize size = g_rand_int_range(random, 0, total_size - offset + 1);
      gsize split_offset = g_rand_int_range(random, 0, size + 1);
      g_autoptr(GpfBytes) slice = copy_to_memory_type(
          executor, g_rand_int_range(random, 0, memory_type_count), data + offset, size);
      g_ptr_array_add(slices, gpf_bytes_slice(slice, 0, split_offset));
      g_ptr_array_add(slices, gpf_bytes_slice(slice, split_offset, size - split_offset));
      offset += size;
    }
    GpfExecutor *executors[] = {executor, cpu_executor};
    for (gsize i = 0; i < G_N_ELEMENTS(executors); i++) {
      g_autoptr(GpfBytes) gathered =
          gpf_executor_gather(executors[i], (GpfBytes **)slices->pdata, slices->len, nullptr);
      g_autoptr(GBytes) actual = test_download(gathered);
      test_assert_equal(actual, expected);
    }
  }
}

static void test_gather_reads_only_the_bytes_of_foreign_memory(void) {
  if (test_skip_unless(GPF_BACKEND_CUDA, "requires device memory"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint iteration = 0; iteration < 200; iteration++) {
    gsize size = g_rand_int_range(random, 1, iteration % 10 ? 70 : 20000);
    gsize prefix_size = iteration % 17, offset = iteration % 7;
    g_autoptr(GBytes) expected = test_generate_bytes(random, prefix_size + size);
    const guint8 *data = g_bytes_get_data(expected, nullptr);
    GpfDevicePool *pool = gpf_device_pool_new(0, 0, nullptr);
    guint8 *block = gpf_device_pool_acquire(pool, offset + size, nullptr);
    g_assert_true(gpf_driver_copy(0, gpf_executor_get_stream(executor), block + offset,
                                  data + prefix_size, size, nullptr));

    g_autoptr(GpfBytes) first_slice = gpf_bytes_wrap(data, prefix_size, nullptr, nullptr);
    g_autoptr(GpfBytes) second_slice =
        gpf_bytes_wrap_device(block + offset, size, 0, nullptr, nullptr);
    g_autoptr(GpfBytes) gathered =
        gpf_executor_gather(executor, (GpfBytes *[]){first_slice, second_slice}, 2, nullptr);
    g_autoptr(GBytes) actual = test_download(gathered);
    test_assert_equal(actual, expected);
    gpf_device_pool_release(pool, block);
    gpf_device_pool_free(pool);
  }
}

static void test_gather_does_not_copy_contiguous_slices(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfBytes) allocation = gpf_executor_alloc(executor, 1000, nullptr);
  g_autoptr(GpfBytes) first_slice = gpf_bytes_slice(allocation, 0, 301);
  g_autoptr(GpfBytes) second_slice = gpf_bytes_slice(allocation, 301, 699);
  g_autoptr(GpfBytes) gathered =
      gpf_executor_gather(executor, (GpfBytes *[]){first_slice, second_slice}, 2, nullptr);
  g_assert_true(gathered->data == allocation->data);
  g_assert_cmpuint(gathered->size, ==, 1000);
}

static void test_exhausted_memory_is_an_error(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GError) error = nullptr;
  g_assert_null(gpf_executor_alloc(executor, (gsize)1 << 50, &error));
  g_assert_error(error, GPF_ERROR, GPF_ERROR_MEMORY);
}

typedef struct {
  GpfSequencer *sequencer;
  GString *order[GPF_SECTION_COUNT];
} SequencerTest;

static void run_ordered_sections(gpointer data, gsize sequence_number) {
  SequencerTest *test = data;
  for (GpfOrderedSection section = 0; section < GPF_SECTION_COUNT; section++) {
    if (section == GPF_SECTION_RESULT && sequence_number % 2)
      continue;
    g_usleep((8 - sequence_number) * 200);
    if (!gpf_sequencer_enter(test->sequencer, sequence_number, section, nullptr))
      return;
    g_string_append_c(test->order[section], '0' + sequence_number);
    if (sequence_number == 5 && section == GPF_SECTION_INPUT)
      gpf_sequencer_cancel_from(test->sequencer, 6);
    gpf_sequencer_leave(test->sequencer, sequence_number, section);
  }
}

static void test_sections_keep_order_until_cancelled(void) {
  g_autoptr(GpfContext) context = gpf_context_new(8);
  SequencerTest test = {gpf_sequencer_new(),
                        {g_string_new(""), g_string_new(""), g_string_new("")}};
  for (guint sequence_number = 0; sequence_number < 8; sequence_number++)
    g_assert_cmpuint(gpf_sequencer_acquire_sequence_number(test.sequencer), ==, sequence_number);
  gpf_context_parallel_for(context, 8, run_ordered_sections, &test);

  const char *expected[] = {"012345", "024", "012345"};
  for (GpfOrderedSection section = 0; section < GPF_SECTION_COUNT; section++) {
    g_assert_cmpstr(test.order[section]->str, ==, expected[section]);
    g_string_free(test.order[section], TRUE);
  }
  gpf_sequencer_free(test.sequencer);
}

static void count_call(gpointer call_counts, gsize index) {
  g_atomic_int_inc((int *)call_counts + index);
}

static void test_parallel_for_survives_a_thread_limit(void) {
  constexpr uid_t UNPRIVILEGED_UID = 54321;
  if (!g_test_subprocess()) {
    g_test_trap_subprocess(nullptr, 60 * G_USEC_PER_SEC, G_TEST_SUBPROCESS_DEFAULT);
    g_test_trap_assert_passed();
    return;
  }
  /* RLIMIT_NPROC does not apply to root. */
  if (getuid() == 0)
    g_assert_cmpint(setresuid(UNPRIVILEGED_UID, UNPRIVILEGED_UID, 0), ==, 0);
  struct rlimit original_limit;
  g_assert_cmpint(getrlimit(RLIMIT_NPROC, &original_limit), ==, 0);
  for (rlim_t max_threads = 0; max_threads < 10; max_threads++) {
    struct rlimit limit = {max_threads, original_limit.rlim_max};
    g_assert_cmpint(setrlimit(RLIMIT_NPROC, &limit), ==, 0);
    g_autoptr(GpfContext) context = gpf_context_new(8);
    int call_counts[100] = {};
    for (int iteration = 1; iteration <= 2; iteration++) {
      gpf_context_parallel_for(context, G_N_ELEMENTS(call_counts), count_call, call_counts);
      for (gsize i = 0; i < G_N_ELEMENTS(call_counts); i++)
        g_assert_cmpint(call_counts[i], ==, iteration);
    }
  }
  /* LeakSanitizer needs a thread and the original user at exit. */
  g_assert_cmpint(setrlimit(RLIMIT_NPROC, &original_limit), ==, 0);
  if (getuid() == UNPRIVILEGED_UID)
    g_assert_cmpint(setresuid(0, 0, 0), ==, 0);
}

static void write_mock_file(const char *root_directory, const char *name, const char *contents) {
  g_autofree char *path = g_build_filename(root_directory, name, nullptr);
  g_autofree char *directory = g_path_get_dirname(path);
  g_assert_cmpint(g_mkdir_with_parents(directory, 0700), ==, 0);
  g_assert_true(g_file_set_contents(path, contents, -1, nullptr));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *level) {
  return remove(path);
}

#define V2_MOUNT(root) "30 20 0:26 " root " /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNT(root) "31 20 0:27 " root " /v1\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
#define CPUSET_MOUNT "32 20 0:28 / /cpuset rw - cgroup cgroup rw,cpuset\n"

static void test_cpu_quota_is_the_minimum_over_ancestors(void) {
  static const char *const files[][2] = {
      {"cg/a/cpu.max", "800000 100000\n"},
      {"cg/a/unlimited/cpu.max", "max 100000\n"},
      {"cg/a/looser/cpu.max", "1600000 100000\n"},
      {"cg/a/fraction/cpu.max", "125000 50000\n"},
      {"cg/a/with:colon/cpu.max", "1000 100000\n"},
      {"cg/corrupt/cpu.max", "5000\n"},
      {"v1 cpu/cpu.cfs_quota_us", "600000\n"},
      {"v1 cpu/cpu.cfs_period_us", "100000\n"},
      {"v1 cpu/unlimited/cpu.cfs_quota_us", "-1\n"},
      {"v1 cpu/unlimited/cpu.cfs_period_us", "100000\n"},
      {"v1 cpu/b/cpu.cfs_quota_us", "100000\n"},
      {"v1 cpu/b/cpu.cfs_period_us", "50000\n"},
  };
  static const struct {
    const char *cgroups;
    const char *mounts;
    guint expected_quota;
  } cases[] = {
      {"0::/\n", V2_MOUNT("/"), G_MAXUINT},
      {"0::/a\n", V2_MOUNT("/"), 8},
      {"0::/a/unlimited\n", V2_MOUNT("/"), 8},
      {"0::/a/looser\n", V2_MOUNT("/"), 8},
      {"0::/a/fraction/no-controller\n", V2_MOUNT("/"), 3},
      {"0::/a/with:colon\n", V2_MOUNT("/"), 1},
      {"0::/corrupt\n", V2_MOUNT("/"), G_MAXUINT},
      {"0::/pod/a\n", V2_MOUNT("/pod"), 8},
      {"0::/poda\n", V2_MOUNT("/pod"), G_MAXUINT},
      {"0::/../cg/a\n", V2_MOUNT("/"), G_MAXUINT},
      {"3:cpuset:/b\n2:cpu,cpuacct:/unlimited\n0::/\n", CPUSET_MOUNT V1_MOUNT("/") V2_MOUNT("/"),
       6},
      {"2:cpu,cpuacct:/b\n0::/a\n", V2_MOUNT("/") V1_MOUNT("/"), 2},
      {"2:cpu,cpuacct:/docker/1f\n", V1_MOUNT("/docker/1f"), 6},
      {"0::/a\n", "1 - cgroup2\n", G_MAXUINT},
      {"", V2_MOUNT("/"), G_MAXUINT},
  };
  g_autofree char *root_directory = g_dir_make_tmp(nullptr, nullptr);
  g_assert_cmpuint(gpf_read_cpu_quota(root_directory), ==, G_MAXUINT);
  for (gsize i = 0; i < G_N_ELEMENTS(files); i++)
    write_mock_file(root_directory, files[i][0], files[i][1]);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_test_message("case %zu", i);
    write_mock_file(root_directory, "proc/self/cgroup", cases[i].cgroups);
    write_mock_file(root_directory, "proc/self/mountinfo", cases[i].mounts);
    g_assert_cmpuint(gpf_read_cpu_quota(root_directory), ==, cases[i].expected_quota);
  }
  g_assert_cmpint(nftw(root_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), ==, 0);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/runtime/gather-concatenates-all-memory-types",
           test_gather_concatenates_all_memory_types);
  test_add("/runtime/gather-foreign-memory", test_gather_reads_only_the_bytes_of_foreign_memory);
  test_add("/runtime/gather-does-not-copy-contiguous-slices",
           test_gather_does_not_copy_contiguous_slices);
  test_add("/runtime/exhausted-memory-is-an-error", test_exhausted_memory_is_an_error);
  test_add("/runtime/sections-keep-order-until-cancelled",
           test_sections_keep_order_until_cancelled);
  test_add("/runtime/parallel-for-survives-a-thread-limit",
           test_parallel_for_survives_a_thread_limit);
  test_add("/runtime/cpu-quota-is-the-minimum-over-ancestors",
           test_cpu_quota_is_the_minimum_over_ancestors);
  return g_test_run();
}
