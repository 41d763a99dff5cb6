/* A kernel parameter with one row for each segment of a batch. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

namespace gpf::base64 {

/* A stream's batch has one row, which is passed by value: an upload would queue behind the input of
 * other executors, and each block would first stall on a load. */
template <typename Row>
struct SegmentTable {
  Row inline_row;
  const Row *rows;
  unsigned row_count;

  __device__ Row operator[](unsigned index) const {
    return row_count == 1 ? inline_row : rows[index];
  }
};

template <typename Row>
SegmentTable<Row> upload_segment_table(StreamScope &scope, const Row *rows, unsigned row_count) {
  return {rows[0], row_count > 1 ? scope.upload(rows, row_count) : nullptr, row_count};
}

} // namespace gpf::base64
