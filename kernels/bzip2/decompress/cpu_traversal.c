/* Second half of the inverse Burrows-Wheeler transform: the block data is the linked list of rows,
 * read backwards from the origin.
 *
 * Each link is a cache miss. So one row of each bucket is a splitter, and many chains, each from a
 * splitter to the next, advance in lockstep so that their misses overlap. A chain writes its bytes
 * backwards into pages; a node is one contiguous range of them. Bound by the number of cache misses
 * that a core can have outstanding. */
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "bzip2/decompress/cpu_stages.h"
#include "bzip2/decompress/splitter.h"
#include "runtime/isa.h"

/* More chains gain nothing, and fewer leave a core's miss buffers idle. */
#define CHAIN_COUNT 64
/* An odd number of cache lines, so that the chains write to different cache sets. */
#define PAGE_BYTES (17 * 64)
/* Set in the link of a splitter. */
#define SPLITTER_FLAG (1U << 31)
#define NO_NODE G_MAXUINT32

/* Two rows follow the block's. The first links to itself, and the second is a splitter. */
enum { IDLE_ROW, INITIAL_ROW, EXTRA_ROW_COUNT };

/* A node has the index of its splitter's bucket, or the bucket count plus the index of its page. */
typedef struct {
  guint32 end; /* offset in the scratch memory */
  guint32 size;
  guint32 next; /* the node of the preceding bytes */
} Node;

typedef struct {
  GpfBzTraversal *traversal;
  Node *nodes;
  guint32 next_bucket;
  guint32 next_row; /* its splitter */
  guint32 end_bucket;
  guint active_count;
  guint32 chain_nodes[CHAIN_COUNT];
  guint32 rows[CHAIN_COUNT];
  guint8 *pages[CHAIN_COUNT];
  guint8 idle_page[PAGE_BYTES];
} Chains;

/* Smaller buckets create more nodes. Larger ones leave chains idle for longer at the end. */
static guint32 get_bucket_bits(guint32 length) {
  return MAX(g_bit_storage(length) / 2, 4) - 1;
}

static guint32 count_buckets(guint32 length) {
  return ((length - 1) >> get_bucket_bits(length)) + 1;
}

/* Only the last page of a chain is incomplete. */
static guint32 get_max_page_count(guint32 length, guint part_count) {
  return length / PAGE_BYTES + MIN(part_count * CHAIN_COUNT, count_buckets(length));
}

gsize gpf_bz_get_links_bytes(guint32 length) {
  return (length + EXTRA_ROW_COUNT) * sizeof(guint32);
}

/* The scratch memory holds the pages, and then the nodes. */
gsize gpf_bz_get_traversal_bytes(guint32 length, guint part_count) {
  guint32 page_count = get_max_page_count(length, part_count);
  return page_count * PAGE_BYTES + (count_buckets(length) + page_count) * sizeof(Node);
}

static Node *get_nodes(const GpfBzTraversal *traversal) {
  return (Node *)(traversal->scratch +
                  get_max_page_count(traversal->length, traversal->part_count) * PAGE_BYTES);
}

/* The last bucket may be incomplete. */
static guint32 get_splitter_row(const GpfBzTraversal *traversal, guint32 bucket) {
  return MIN(gpf_bz_get_splitter(bucket, traversal->origin, get_bucket_bits(traversal->length)),
             traversal->length - 1);
}

void gpf_bz_mark_splitters(GpfBzTraversal *traversal) {
  for (guint32 bucket = 0; bucket < count_buckets(traversal->length); bucket++)
    traversal->links[get_splitter_row(traversal, bucket)] |= SPLITTER_FLAG;
  traversal->links[traversal->length + IDLE_ROW] = (traversal->length + IDLE_ROW) << 8;
  traversal->links[traversal->length + INITIAL_ROW] = SPLITTER_FLAG;
}

static guint32 get_scratch_offset(const Chains *chains, guint chain, gsize page_offset) {
  return chains->pages[chain] + page_offset - chains->traversal->scratch;
}

static void open_node(Chains *chains, guint chain, guint32 node, gsize page_offset) {
  chains->chain_nodes[chain] = node;
  chains->nodes[node].end = get_scratch_offset(chains, chain, page_offset);
}

static void close_node(Chains *chains, guint chain, guint32 next_node, gsize page_offset) {
  Node *node = &chains->nodes[chains->chain_nodes[chain]];
  node->size = node->end - get_scratch_offset(chains, chain, page_offset);
  node->next = next_node;
}

static guint32 claim_page(Chains *chains) {
  return g_atomic_int_add(&chains->traversal->page_count, 1);
}

/* Moves a chain that has reached the splitter `row` to the next unvisited one, and returns its
 * link. If there is none, the chain writes to the unused part of its page. */
[[gnu::noinline]] static guint32 restart_chain(Chains *chains, guint chain, guint32 row,
                                               gsize page_offset) {
  const GpfBzTraversal *traversal = chains->traversal;
  gboolean has_started = chains->chain_nodes[chain] != NO_NODE;
  if (has_started)
    close_node(chains, chain, row >> get_bucket_bits(traversal->length), page_offset);
  if (chains->next_bucket == chains->end_bucket) {
    chains->chain_nodes[chain] = NO_NODE;
    chains->active_count--;
    return traversal->links[traversal->length + IDLE_ROW];
  }
  if (!has_started)
    chains->pages[chain] = traversal->scratch + claim_page(chains) * PAGE_BYTES;
  open_node(chains, chain, chains->next_bucket++, page_offset);
  guint32 link = traversal->links[chains->next_row] & ~SPLITTER_FLAG;
  chains->next_row = get_splitter_row(traversal, chains->next_bucket);
  __builtin_prefetch(&traversal->links[chains->next_row]);
  return link;
}

static void replace_full_pages(Chains *chains) {
  for (guint chain = 0; chain < CHAIN_COUNT; chain++) {
    if (chains->chain_nodes[chain] == NO_NODE) {
      chains->pages[chain] = chains->idle_page;
      continue;
    }
    guint32 page = claim_page(chains);
    guint32 node = count_buckets(chains->traversal->length) + page;
    close_node(chains, chain, node, 0);
    chains->pages[chain] = chains->traversal->scratch + page * PAGE_BYTES;
    open_node(chains, chain, node, PAGE_BYTES);
  }
}

static void fill_pages_portable(Chains *chains) {
  const guint32 *links = chains->traversal->links;
  for (gsize page_offset = PAGE_BYTES; page_offset > 0 && chains->active_count > 0; page_offset--) {
#pragma GCC unroll 8
    for (guint chain = 0; chain < CHAIN_COUNT; chain++) {
      guint32 link = links[chains->rows[chain]];
      if (G_UNLIKELY(link & SPLITTER_FLAG))
        link = restart_chain(chains, chain, chains->rows[chain], page_offset);
      chains->pages[chain][page_offset - 1] = link;
      chains->rows[chain] = link >> 8;
      __builtin_prefetch(&links[link >> 8]);
    }
  }
}

#ifdef __x86_64__
#define VECTOR_CHAINS 8
#define VECTOR_COUNT (CHAIN_COUNT / VECTOR_CHAINS)
/* A tile has one vector of bytes for each chain. */
#define TILE_WORDS 8
#define TILE_STEPS (TILE_WORDS * sizeof(guint32))
static_assert(PAGE_BYTES % TILE_STEPS == 0);

/* Advances 8 chains by one link, and returns the links. */
GPF_TARGET_AVX2 static inline __m256i advance_chains(Chains *chains, const guint32 *links,
                                                     guint first_chain, gsize page_offset) {
  __m256i_u *rows = (__m256i_u *)&chains->rows[first_chain];
  __m256i vector =
      _mm256_i32gather_epi32((const int *)links, _mm256_loadu_si256(rows), sizeof *links);
  guint splitters = _mm256_movemask_ps(_mm256_castsi256_ps(vector));
  for (; G_UNLIKELY(splitters != 0); splitters &= splitters - 1) {
    guint lane = __builtin_ctz(splitters);
    guint32 link =
        restart_chain(chains, first_chain + lane, chains->rows[first_chain + lane], page_offset);
    vector = _mm256_blendv_epi8(
        vector, _mm256_set1_epi32(link),
        _mm256_cmpeq_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(lane)));
  }
  _mm256_storeu_si256(rows, _mm256_srli_epi32(vector, 8));
  return vector;
}

/* Transposes `words`, which have a lane for each of 8 chains, into their pages. */
GPF_TARGET_AVX2 static inline void store_tile(const __m256i *words, guint8 *const *pages,
                                              gsize page_offset) {
  __m256i pairs[TILE_WORDS];
  __m256i quads[TILE_WORDS];
  for (guint i = 0; i < TILE_WORDS; i += 2) {
    pairs[i] = _mm256_unpacklo_epi32(words[i], words[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_epi32(words[i], words[i + 1]);
  }
  for (guint i = 0; i < TILE_WORDS; i += 2) {
    guint first = i / 4 * 4 + i / 2 % 2;
    quads[i] = _mm256_unpacklo_epi64(pairs[first], pairs[first + 2]);
    quads[i + 1] = _mm256_unpackhi_epi64(pairs[first], pairs[first + 2]);
  }
  for (guint i = 0; i < VECTOR_CHAINS / 2; i++) {
    _mm256_storeu_si256((__m256i_u *)(pages[i] + page_offset),
                        _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20));
    _mm256_storeu_si256((__m256i_u *)(pages[i + 4] + page_offset),
                        _mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31));
  }
}

/* With gathers and whole-vector stores, more cache misses fit in the reorder buffer. */
GPF_TARGET_AVX2 static void fill_pages_avx2(Chains *chains) {
  const guint32 *links = chains->traversal->links;
  __m256i tiles[VECTOR_COUNT][TILE_WORDS] = {};
  for (gsize page_offset = PAGE_BYTES; page_offset > 0 && chains->active_count > 0;) {
    do {
      for (guint i = 0; i < VECTOR_COUNT; i++) {
        __m256i bytes =
            advance_chains(chains, links, i * VECTOR_CHAINS, page_offset) & _mm256_set1_epi32(255);
        __m256i *word = &tiles[i][(page_offset - 1) / sizeof(guint32) % TILE_WORDS];
        *word = _mm256_slli_epi32(*word, 8) | bytes;
      }
    } while (--page_offset % TILE_STEPS != 0);
    for (guint i = 0; i < VECTOR_COUNT; i++)
      store_tile(tiles[i], &chains->pages[i * VECTOR_CHAINS], page_offset);
  }
}
#endif

static void fill_pages(Chains *chains) {
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2) {
    fill_pages_avx2(chains);
    return;
  }
#endif
  fill_pages_portable(chains);
}

void gpf_bz_follow_links(GpfBzTraversal *traversal, guint part_index) {
  guint32 bucket_count = count_buckets(traversal->length);
  Chains chains = {.traversal = traversal,
                   .nodes = get_nodes(traversal),
                   .next_bucket = bucket_count * part_index / traversal->part_count,
                   .end_bucket = bucket_count * (part_index + 1) / traversal->part_count,
                   .active_count = CHAIN_COUNT};
  chains.next_row = get_splitter_row(traversal, chains.next_bucket);
  for (guint chain = 0; chain < CHAIN_COUNT; chain++) {
    chains.pages[chain] = chains.idle_page;
    chains.chain_nodes[chain] = NO_NODE;
    chains.rows[chain] = traversal->length + INITIAL_ROW;
  }
  while (chains.active_count > 0) {
    fill_pages(&chains);
    replace_full_pages(&chains);
  }
}

/* If the origin's cycle omits rows, the block data is that cycle repeated. */
void gpf_bz_gather_block_data(const GpfBzTraversal *traversal, guint8 *block_data) {
  const Node *nodes = get_nodes(traversal);
  const Node *root = &nodes[traversal->origin >> get_bucket_bits(traversal->length)];
  const Node *node = root;
  guint32 start = traversal->length;
  do {
    start -= node->size;
    memcpy(block_data + start, traversal->scratch + node->end - node->size, node->size);
    node = &nodes[node->next];
  } while (node != root);

  if (start > 0)
    memmove(block_data, block_data + start, traversal->length - start);
  for (guint32 size = traversal->length - start; size < traversal->length; size *= 2)
    memcpy(block_data + size, block_data, MIN(size, traversal->length - size));
}
