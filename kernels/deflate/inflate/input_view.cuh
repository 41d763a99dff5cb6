/* Gives the host the parts of a device input that it parses. These are few, and downloading all of
 * the input would take a fifth of the PCIe bandwidth from the output. */
#pragma once

#include <memory>

#include "deflate/inflate/stages.cuh"

namespace gpf::inflate {

struct BytesDeleter {
  void operator()(GpfBytes *bytes) const { gpf_bytes_unref(bytes); }
};
using BytesPointer = std::unique_ptr<GpfBytes, BytesDeleter>;

class InputView {
public:
  /* `device_input` is a copy of `input`, or the same. Downloads both ends of the input if
   * needed. */
  bool open(GpfExecutor *executor, GpfBytes *input, GpfBytes *device_input, GError **error);

  /* Adds the bytes after a tile, which must stay valid, in place of those of the previous call. */
  void set_lookahead(const MeasuredTile &tile);

  /* See GpfInflateBackend.map_input. */
  bool map(size_t offset, size_t min_size, GpfInputRange *range, GError **error);

private:
  struct Page {
    BytesPointer bytes;
    size_t offset = 0;
  };

  bool start_download(Page &page, size_t offset, size_t size, GError **error);

  GpfExecutor *executor_ = nullptr;
  GpfBytes *device_input_ = nullptr; /* not owned */
  Page head_, tail_, latest_;
  const MeasuredTile *lookahead_tile_ = nullptr;
};

} // namespace gpf::inflate
