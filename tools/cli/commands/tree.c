/*
 * The `tree` command. Only a fork, a node with several shown children, indents its children; an
 * only child is printed directly below its parent. Each fork adds a guide, a vertical line that
 * connects its children. Beyond a maximum, the outer guides are replaced by their count, so the
 * size of the output is linear in the number of nodes.
 */
#include "tools/cli/report.h"

#define DEFAULT_MIN_PERCENT 1.0

enum { DEFAULT_NODE_LIMIT = 400, GUIDE_WIDTH = 2, MIN_FOLDED_FRAMES = 3 };

/* An ancestor of the node that is being printed. */
struct ancestor {
    const struct stz_symbol *symbol;
    uint32_t unprinted_child_count; /* maintained only for a fork */
    uint32_t fork_count;            /* among this node and its ancestors: its children's guides */
    bool is_fork;
};

struct tree_printer {
    struct stz_terminal *terminal;
    struct stz_weight_scale scale;
    bool is_bottom_up, shows_bytes, folds_recursion;
    uint32_t max_guide_count;
    STZ_VECTOR(struct ancestor) ancestors; /* root first */
    STZ_VECTOR(bool) guide_continues;      /* for each fork among them: more children follow */
    stz_u32_vector ancestor_counts;        /* by symbol index: its occurrences in `ancestors` */
    size_t name_column;                    /* where the numbers of the previous line ended */
    struct stz_pool *pool;
};

static void print_weights(const struct tree_printer *printer, const struct stz_node *node)
{
    struct stz_terminal *terminal = printer->terminal;
    stz_terminal_print_weight(terminal, printer->scale, node->weight);
    if (!printer->is_bottom_up)
        stz_terminal_print_percent(terminal, node->self, printer->scale.total);
    if (printer->shows_bytes)
        stz_terminal_print_cell(terminal, STZ_STYLE_NONE, STZ_AMOUNT_WIDTH,
                                stz_number_format_bytes(node->inclusive_bytes).text);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
}

static void print_column_titles(const struct tree_printer *printer)
{
    struct stz_terminal *terminal = printer->terminal;
    stz_terminal_print_weight_title(terminal, printer->is_bottom_up ? "self" : "total");
    if (!printer->is_bottom_up)
        stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, STZ_PERCENT_WIDTH, "self");
    if (printer->shows_bytes)
        stz_terminal_print_cell(terminal, STZ_STYLE_BOLD, STZ_AMOUNT_WIDTH, "bytes");
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "%s",
                                 printer->is_bottom_up ? "leaves, each above its callers"
                                                       : "callers, each above its callees");
}

/* Prints the indentation of a child of `parent`. */
static void print_guides(const struct tree_printer *printer, const struct ancestor *parent)
{
    uint32_t hidden_count =
        parent->fork_count - STZ_MIN(parent->fork_count, printer->max_guide_count);
    /* Guides are hidden in steps of half the maximum, so that adjacent lines stay aligned. */
    uint32_t step = printer->max_guide_count / 2;
    hidden_count = (hidden_count + step - 1) / step * step;
    if (hidden_count)
        stz_terminal_print_format(printer->terminal, STZ_STYLE_FAINT, "+%u ", hidden_count);
    for (uint32_t i = hidden_count; i < parent->fork_count; i++) {
        bool continues = printer->guide_continues.items[i];
        bool is_parent_guide = parent->is_fork && i + 1 == parent->fork_count;
        stz_terminal_print(printer->terminal, STZ_STYLE_FAINT,
                           is_parent_guide ? (continues ? "├ " : "└ ") : (continues ? "│ " : "  "));
    }
}

/* Pops ancestors until `depth` of them remain. */
static void pop_ancestors(struct tree_printer *printer, uint32_t depth)
{
    while (printer->ancestors.count > depth) {
        const struct ancestor *popped = &printer->ancestors.items[--printer->ancestors.count];
        printer->ancestor_counts.items[popped->symbol->index]--;
    }
}

/* Pushes `row`, whose parent must be the last ancestor. */
static struct stz_error *push_ancestor(struct tree_printer *printer,
                                       const struct stz_pruned_node *row)
{
    const struct stz_node *node = row->node;
    struct ancestor ancestor = {
        .symbol = node->symbol,
        .unprinted_child_count = row->shown_child_count,
        .is_fork = row->shown_child_count > 1,
    };
    ancestor.fork_count =
        (row->depth ? STZ_LAST(&printer->ancestors).fork_count : 0) + ancestor.is_fork;
    STZ_TRY(STZ_EXTEND(printer->pool, &printer->guide_continues, ancestor.fork_count));
    STZ_TRY(STZ_EXTEND(printer->pool, &printer->ancestor_counts, (size_t)node->symbol->index + 1));
    printer->ancestor_counts.items[node->symbol->index]++;
    return STZ_PUSH(printer->pool, &printer->ancestors, ancestor);
}

/*
 * Returns how many consecutive nodes from `row` to fold into one line, or 0. Each must repeat the
 * symbol of an ancestor, and have exactly one shown child and negligible self weight.
 */
static size_t count_foldable_frames(const struct tree_printer *printer,
                                    const struct stz_pruned_node *row)
{
    if (!printer->folds_recursion || !row->depth || STZ_LAST(&printer->ancestors).is_fork)
        return 0;
    size_t count = 0;
    for (; row[count].shown_child_count == 1; count++) {
        const struct stz_node *node = row[count].node;
        uint32_t index = node->symbol->index;
        bool is_recursive =
            index < printer->ancestor_counts.count && printer->ancestor_counts.items[index];
        bool has_self_weight = !printer->is_bottom_up &&
                               stz_number_compute_percent(
                                   llabs(node->self), printer->scale.total) >= DEFAULT_MIN_PERCENT;
        if (has_self_weight || !is_recursive)
            break;
    }
    return count >= MIN_FOLDED_FRAMES ? count : 0;
}

/* Prints `row`, or a placeholder for `folded_count` nodes from `row` if that is not 0. */
static void print_row(struct tree_printer *printer, const struct stz_pruned_node *row,
                      size_t folded_count)
{
    const struct stz_node *node = row->node;
    if (folded_count)
        stz_terminal_pad_to_column(printer->terminal, printer->name_column);
    else
        print_weights(printer, node);
    printer->name_column = printer->terminal->column;
    if (row->depth) {
        struct ancestor *parent = &STZ_LAST(&printer->ancestors);
        if (parent->is_fork)
            printer->guide_continues.items[parent->fork_count - 1] =
                --parent->unprinted_child_count > 0;
        print_guides(printer, parent);
    }
    if (folded_count)
        stz_terminal_print_paragraph(printer->terminal, STZ_STYLE_FAINT, "⋮ %zu recursive frames",
                                     folded_count);
    else
        stz_terminal_print_symbol(printer->terminal, STZ_STYLE_NONE, node->symbol, node->inlined);
}

static struct stz_error *print_rows(struct tree_printer *printer,
                                    const struct stz_pruned_tree *tree)
{
    for (size_t i = 0; i < tree->nodes.count;) {
        const struct stz_pruned_node *row = &tree->nodes.items[i];
        pop_ancestors(printer, row->depth);
        size_t folded_count = count_foldable_frames(printer, row);
        print_row(printer, row, folded_count);
        for (size_t end = i + STZ_MAX(folded_count, 1); i < end; i++)
            STZ_TRY(push_ancestor(printer, &tree->nodes.items[i]));
    }
    return NULL;
}

static void print_pruning_summary(const struct tree_printer *printer,
                                  const struct stz_trie_adapter *adapter,
                                  const struct stz_pruned_tree *tree)
{
    size_t branch_count = 0;
    int64_t weight = 0;
    STZ_EACH (row, &tree->nodes) {
        branch_count += row->child_count - row->shown_child_count;
        weight = stz_weight_add_wrapping(weight,
                                         stz_pruned_node_sum_omitted(row, adapter).absolute_weight);
    }
    if (!branch_count)
        return;
    stz_terminal_end_line(printer->terminal);
    stz_terminal_print_paragraph(
        printer->terminal, STZ_STYLE_FAINT,
        "Pruned %s (%s), included in the totals above. See --min-percent, --depth and --limit.",
        stz_number_format_with_noun(branch_count, "branch", "branches").text,
        stz_number_format_percent(weight, printer->scale.total).text);
}

static struct stz_error *report_tree(const struct stz_cli_report *report)
{
    if (report->csv)
        return stz_csv_write_tree_report(report->csv, report->profile, report->options);
    if (report->json)
        return stz_json_write_tree_report(report->json, report->profile, report->options);
    bool has_limit = stz_option_values_contains(report->options, &stz_option_limit);
    struct stz_pruning_options pruning = stz_option_values_get_pruning(report->options);
    if (!has_limit && !stz_option_values_contains(report->options, &stz_option_min_percent)) {
        pruning.min_percent = DEFAULT_MIN_PERCENT;
        pruning.limit = DEFAULT_NODE_LIMIT;
    }
    struct stz_trie_options options = stz_option_values_get_trie_options(report->options);
    STZ_SCOPED(stz_trie_adapter) adapter = {0};
    STZ_TRY(stz_trie_adapter_init(&adapter, report->profile, NULL, &options));
    const struct stz_node *root = stz_trie_root(adapter.trie);
    const struct stz_totals *totals = stz_trie_totals(adapter.trie);
    STZ_SCOPED(stz_pruned_tree) tree = {0};
    STZ_TRY(stz_pruned_tree_init(&tree, &adapter, root, pruning));

    struct stz_terminal *terminal = report->terminal;
    struct stz_weight_scale scale = stz_terminal_print_heading(terminal, report->profile, totals);
    if (!totals->samples)
        return NULL;
    struct tree_printer printer = {
        .terminal = terminal,
        .scale = scale,
        .is_bottom_up = options.bottom_up,
        .shows_bytes = root->inclusive_bytes && strcmp(scale.type->unit, "bytes") != 0,
        .folds_recursion = !has_limit,
        /* The guides may use a quarter of the line, or an eighth on a narrow terminal. */
        .max_guide_count = (uint32_t)terminal->width / (terminal->is_narrow ? 8 : 4) / GUIDE_WIDTH,
        .pool = &tree.pool,
    };
    print_column_titles(&printer);
    STZ_TRY(print_rows(&printer, &tree));
    print_pruning_summary(&printer, &adapter, &tree);
    return NULL;
}

static struct stz_error *run_tree(struct stz_invocation *invocation)
{
    return stz_cli_run_report(invocation, report_tree);
}

const struct stz_command stz_cli_tree_command = {
    .name = "tree",
    .synopsis = "FILE... [--bottom-up] [--code] [--tags ORDER] [--transitions]",
    .summary = "show the call tree, top-down or bottom-up",
    .description = "Shows the calls from the root down, or from the leaves up to their callers. "
                   "An only child is printed directly below its parent, without indentation. Small "
                   "branches are pruned, and the last line gives their weight. Without --limit, "
                   "consecutive recursive frames are folded into one line.\n",
    .examples =
        (const struct stz_command_example[]){
            {"tree run.stz --from 2s --to 3s", "Show the call tree of one second."},
            {"tree run.stz --bottom-up --depth 4", "Show the callers of the hottest functions."},
            {"tree run.stz --focus parse", "Show only the stacks that contain a function."},
            {"tree heap.stz --live --bottom-up", "Show where leaked memory was allocated."},
            {0}},
    .options = stz_tree_options,
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .min_operand_count = 1,
    .run = run_tree,
};
