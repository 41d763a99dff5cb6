#include "deflate/inflate/input_view.cuh"

#include <algorithm>

namespace gpf::inflate {
namespace {

/* More than a block of the usual encoders. The serial decoder takes the one that the input starts
 * in, and reads the header of the one that it ends in. */
constexpr size_t kMinPageBytes = 256 * GPF_KIB - GPF_TAIL_PADDING;
/* Each page that is missed is twice as large as the previous one, up to this. */
constexpr size_t kMaxPageBytes = 2 * GPF_MIB - GPF_TAIL_PADDING;

} // namespace

bool InputView::start_download(Page &page, size_t offset, size_t size, GError **error) {
  g_autoptr(GpfBytes) range =
      gpf_bytes_slice(device_input_, offset, std::min(size, device_input_->size - offset));
  page = {BytesPointer(gpf_executor_start_download(executor_, range, error)), offset};
  return page.bytes != nullptr;
}

bool InputView::open(GpfExecutor *executor, GpfBytes *input, GpfBytes *device_input,
                     GError **error) {
  executor_ = executor;
  device_input_ = device_input;
  if (input->memory_type != GPF_MEMORY_DEVICE) {
    head_.bytes.reset(gpf_bytes_ref(input));
    return true;
  }
  const bool is_started =
      start_download(head_, 0, kMinPageBytes, error) &&
      (input->size <= kMinPageBytes ||
       start_download(tail_, input->size - kMinPageBytes, kMinPageBytes, error));
  return gpf_executor_wait(executor, is_started ? error : nullptr) && is_started;
}

void InputView::set_lookahead(const MeasuredTile &tile) {
  lookahead_tile_ = &tile;
}

bool InputView::map(size_t offset, size_t min_size, GpfInputRange *range, GError **error) {
  const auto select_range = [&](const uint8_t *data, size_t start, size_t size) {
    if (offset < start || offset + min_size > start + size)
      return false;
    *range = {data + (offset - start), start + size - offset};
    return true;
  };
  for (const Page *page : {&head_, &tail_, &latest_})
    if (page->bytes && select_range(page->bytes->data, page->offset, page->bytes->size))
      return true;
  if (lookahead_tile_ && select_range(lookahead_tile_->lookahead_bytes,
                                      lookahead_tile_->chunk.end / 8, kLookaheadBytes))
    return true;

  const size_t size =
      std::clamp(latest_.bytes ? 2 * latest_.bytes->size : 0, kMinPageBytes, kMaxPageBytes);
  return start_download(latest_, offset, size, error) && gpf_executor_wait(executor_, error) &&
         select_range(latest_.bytes->data, offset, latest_.bytes->size);
}

} // namespace gpf::inflate
