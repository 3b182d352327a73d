/* What must hold for any input, tried on seeded random ones. */
#include "base/sheets/csv.h"
#include "base/template.h"
#include "base/yaml_write.h"
#include "pool/pick.h"
#include "validate/snapshot.h"

#include "tests/unit/unit.h"

#define ROUNDS 2000
#define MAX_HOSTS 12
#define MAX_GROUPS 5

static char *awkward_text(GRand *random)
{
    const char *const *pieces = WORDS("a", "0", "e", " ", "\"", "'", "\\", ",", ";", "\t", "\n", "#", ": ",
                                      "-", "$(", "{{", "é", "null", "*");
    GString *text = g_string_new("");
    for (int i = g_rand_int_range(random, 0, 7); i > 0; i--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, (int)g_strv_length((char **)pieces))]);
    return g_string_free(text, FALSE);
}

TEST(a_template_hands_any_text_to_the_shell_and_to_yaml_unchanged)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    assert_true(g_file_set_contents("shell", "echo {{x|sh}}", -1, NULL) &&
                g_file_set_contents("yaml", "k: {{x|json}}", -1, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = awkward_text(random);
        g_autoptr(json_t) values = json_pack("{ss}", "x", text);
        g_autofree char *command = template_render(".", "shell", values, NULL),
                        *yaml = template_render(".", "yaml", values, NULL);
        g_auto(GStrv) words = NULL;
        assert_true(g_shell_parse_argv(command, NULL, &words, NULL));
        assert_int_equal(g_strv_length(words), 2);
        assert_string_equal(words[1], text);
        g_autoptr(Documents) documents = documents_new();
        g_autoptr(Problems) problems = problems_new();
        g_autoptr(GPtrArray) roots = g_ptr_array_new();
        g_ptr_array_add(roots, (Node *)documents_parse(documents, "first", yaml, problems));
        g_autofree char *again = yaml_write_merged(roots);
        assert_string_equal(documents_parse(documents, "second", again, problems)->items[1]->text, text);
    }
}

TEST(any_text_that_is_written_as_yaml_reads_back_as_key_and_as_value)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *text = awkward_text(random);
        g_autoptr(json_t) value = json_pack("{s[s]}", text, text);
        g_autofree char *yaml = yaml_write(value, round % 2);
        g_autoptr(Documents) documents = documents_new();
        g_autoptr(Problems) problems = problems_new();
        const Node *root = documents_parse(documents, "written", yaml, problems);
        assert_string_equal(root->items[0]->text, text);
        assert_string_equal(root->items[1]->items[0]->text, text);
    }
}

static int has_key(const char *const *headings, G_GNUC_UNUSED const void *data)
{
    return csv_find(headings, "key") >= 0 && csv_find(headings, "value") >= 0;
}

TEST(a_quoted_cell_reads_back_with_any_separator)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *inner = awkward_text(random), *text = g_strconcat("<", inner, ">", NULL);
        g_autoptr(GString) cell = g_string_new(text);
        g_string_replace(cell, "\"", "\"\"", 0);
        char separator = ",;\t"[round % 3];
        g_autofree char *file =
            g_strdup_printf("A title\nKey%cValue\n\nk%c\"%s\"\n", separator, separator, cell->str);
        g_autoptr(Problems) problems = problems_new();
        g_autoptr(Csv) csv = csv_new("file", file, has_key, NULL, problems);
        assert_true(csv && csv_next(csv));
        assert_string_equal(csv_cell(csv, 1), text);
        assert_false(csv_next(csv));
    }
}

TEST(a_stream_that_is_cut_anywhere_gives_no_file_that_is_cut)
{
    const char *stream = "\nB begin a.txt\none\ntwo\n\nB end 0\n\nB begin b.txt\nthree\n\nB end 10\nwhy";
    for (size_t length = 0; length <= strlen(stream); length++) {
        g_autofree char *cut = g_strndup(stream, length);
        g_autoptr(Snapshot) snapshot = snapshot_from_stream(cut, "B");
        const char *text = snapshot_read(snapshot, "a.txt", NULL);
        assert_true(text ? same(text, "one\ntwo\n") : length < strlen(stream) / 2);
        assert_null(snapshot_read(snapshot, "b.txt", NULL));
    }
}

static int fewest_groups(const guint *sizes, guint wanted)
{
    int fewest = MAX_GROUPS;
    for (guint set = 0; set < 1 << MAX_GROUPS; set++) {
        guint hosts = 0;
        for (int group = 0; group < MAX_GROUPS; group++)
            hosts += set >> group & 1 ? sizes[group] : 0;
        fewest = hosts >= wanted ? MIN(fewest, __builtin_popcount(set)) : fewest;
    }
    return fewest;
}

TEST(a_pick_spans_as_few_groups_as_a_search_of_all_sets_finds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < ROUNDS; round++) {
        Candidate candidates[MAX_HOSTS] = {0};
        guint sizes[MAX_GROUPS] = {0}, picked[3] = {0}, spanned = 0;
        for (int i = 0; i < MAX_HOSTS; i++)
            sizes[candidates[i].group = g_rand_int_range(random, 0, MAX_GROUPS)]++;
        int wanted = g_rand_int_range(random, 1, MAX_HOSTS + 1),
            spares = g_rand_int_range(random, 0, MAX_HOSTS - wanted + 1);
        pick_hosts(candidates, MAX_HOSTS, wanted, spares);
        for (int i = 0; i < MAX_HOSTS; i++) {
            picked[candidates[i].picked]++;
            spanned |= candidates[i].picked == PICK_HOST ? 1 << candidates[i].group : 0;
        }
        assert_int_equal(picked[PICK_HOST], wanted);
        assert_int_equal(picked[PICK_SPARE], spares);
        assert_int_equal(__builtin_popcount(spanned), fewest_groups(sizes, wanted));
    }
}

TEST(a_pick_takes_no_host_while_one_with_a_milder_drawback_is_left)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < ROUNDS; round++) {
        Candidate candidates[MAX_HOSTS] = {0};
        int picked[3] = {0};
        for (int i = 0; i < MAX_HOSTS; i++)
            candidates[i] = (Candidate){.group = g_rand_int_range(random, 0, MAX_GROUPS),
                                        .drawback = g_rand_int_range(random, 0, DRAWBACK_COUNT)};
        int wanted = g_rand_int_range(random, 1, MAX_HOSTS + 1),
            spares = g_rand_int_range(random, 0, MAX_HOSTS - wanted + 1);
        pick_hosts(candidates, MAX_HOSTS, wanted, spares);
        for (const Candidate *one = candidates; one < candidates + MAX_HOSTS; one++) {
            picked[one->picked]++;
            for (const Candidate *other = candidates; other < candidates + MAX_HOSTS; other++)
                if (one->picked && other->drawback < one->drawback)
                    assert_true(other->picked == PICK_HOST || other->picked == one->picked);
        }
        assert_int_equal(picked[PICK_HOST], wanted);
        assert_int_equal(picked[PICK_SPARE], spares);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_template_hands_any_text_to_the_shell_and_to_yaml_unchanged),
        cmocka_unit_test(any_text_that_is_written_as_yaml_reads_back_as_key_and_as_value),
        cmocka_unit_test(a_quoted_cell_reads_back_with_any_separator),
        cmocka_unit_test(a_stream_that_is_cut_anywhere_gives_no_file_that_is_cut),
        cmocka_unit_test(a_pick_spans_as_few_groups_as_a_search_of_all_sets_finds),
        cmocka_unit_test(a_pick_takes_no_host_while_one_with_a_milder_drawback_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
