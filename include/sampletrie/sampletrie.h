/* Includes every header of libsampletrie. import.h and export.h belong to libsampletrie-convert. */
#ifndef SAMPLETRIE_SAMPLETRIE_H
#define SAMPLETRIE_SAMPLETRIE_H

#include <sampletrie/buffer.h>
#include <sampletrie/diff.h>
#include <sampletrie/profile.h>
#include <sampletrie/reader.h>
#include <sampletrie/stacks.h>
#include <sampletrie/table.h>
#include <sampletrie/trie.h>
#include <sampletrie/walker.h>
#include <sampletrie/writer.h>

#endif
