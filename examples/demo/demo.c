/*
 * The program recorded in demo.stz. It counts the words of a random text for one second, then ranks
 * them for another. demo.stz refers to its line numbers and function names, so do not change them.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define OUT_OF_LINE __attribute__((noinline))

enum { TEXT_SIZE = 1 << 18, SLOTS = 1 << 16, ALPHABET = 12, LONGEST_WORD = 4 };

struct word {
    const char *text;
    size_t length;
    unsigned count;
};

static char text[TEXT_SIZE];
static struct word table[SLOTS], ranking[SLOTS];

static double seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1;
    return (uint32_t)(state >> 33);
}

static OUT_OF_LINE void make_text(void)
{
    for (size_t at = 0; at + LONGEST_WORD + 1 < TEXT_SIZE; text[at++] = ' ')
        for (uint32_t left = 1 + next_random() % LONGEST_WORD; left; left--)
            text[at++] = (char)('a' + next_random() % ALPHABET);
}

static size_t word_length(const char *word)
{
    size_t length = 0;
    while (word[length] != ' ')
        length++;
    return length;
}

static uint32_t hash_word(const char *word, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)word[i]) * 16777619U;
    return hash;
}

static int is_word(const struct word *slot, const char *word, size_t length)
{
    size_t same = 0;
    while (same < length && slot->text[same] == word[same])
        same++;
    return same == slot->length && same == length;
}

static struct word *find_slot(const char *word, size_t length)
{
    size_t i = hash_word(word, length) % SLOTS;
    while (table[i].count && !is_word(&table[i], word, length))
        i = (i + 1) % SLOTS;
    return &table[i];
}

static OUT_OF_LINE void count_words(void)
{
    for (const char *word = text; *word;) {
        size_t length = word_length(word);
        struct word *slot = find_slot(word, length);
        *slot = (struct word){word, length, slot->count + 1};
        word += length + 1;
    }
}

static int is_rarer(const struct word *a, const struct word *b)
{
    return a->count != b->count ? a->count < b->count : a->text < b->text;
}

static void swap(struct word *a, struct word *b)
{
    struct word temporary = *a;
    *a = *b;
    *b = temporary;
}

static void sift_down(struct word *heap, size_t parent, size_t count)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && is_rarer(&heap[child + 1], &heap[child]))
            child++;
        if (!is_rarer(&heap[child], &heap[parent]))
            return;
        swap(&heap[child], &heap[parent]);
    }
}

static size_t collect_words(void)
{
    size_t count = 0;
    for (size_t i = 0; i < SLOTS; i++)
        if (table[i].count)
            ranking[count++] = table[i];
    return count;
}

static OUT_OF_LINE void rank_words(void)
{
    size_t count = collect_words();
    for (size_t parent = count / 2; parent--;)
        sift_down(ranking, parent, count);
    while (count--) {
        swap(&ranking[0], &ranking[count]);
        sift_down(ranking, 0, count);
    }
}

int main(void)
{
    make_text();
    while (seconds() < 1)
        count_words();
    while (seconds() < 2)
        rank_words();
    printf("the commonest word is \"%.*s\"\n", (int)ranking[0].length, ranking[0].text);
}
