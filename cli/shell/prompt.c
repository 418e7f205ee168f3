#include "cli/shell/prompt.h"

#include "base/memory.h"
#include "cli/output.h"
#include "cli/shell/complete.h"

#include <fcntl.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HISTORY_ENTRIES = 1000
};

struct prompt {
    struct script *script;
    EditLine *editor;
    History *history;
    struct buffer history_path; /* Empty if the history is not saved. */
    struct buffer entry;        /* The lines typed since the last first prompt. */
};

static struct prompt *prompt_of(EditLine *editor)
{
    void *prompt = NULL;
    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt;
}

static const char *prompt_text(EditLine *editor)
{
    return prompt_of(editor)->script->text.size == 0 ? "facet> " : "facet* ";
}

static size_t shared_size(const struct completions *found)
{
    size_t size = strlen(found->choices[0]);
    for (size_t i = 1; i < found->count; i++) {
        while (strncmp(found->choices[0], found->choices[i], size) != 0) {
            size--;
        }
    }
    return size;
}

static unsigned char apply_completions(EditLine *editor, const struct completions *found,
                                       struct arena *arena)
{
    if (found->count == 0) {
        return CC_ERROR;
    }
    size_t size = shared_size(found);
    if (found->count > 1 && size <= found->typed.size) {
        for (size_t i = 0; i < found->count; i++) {
            const char *choice = found->choices[i];
            fprintf(stderr, "%s%s", i == 0 ? "\n" : "  ", choice + strspn(choice, "'\""));
        }
        fputc('\n', stderr);
        return CC_REDISPLAY;
    }
    el_deletestr(editor, (int)found->typed.size);
    el_insertstr(editor, arena_copy(arena, slice_make(found->choices[0], size)).data);
    if (found->count == 1) {
        el_insertstr(editor, found->suffix);
    }
    return CC_REFRESH;
}

static unsigned char on_tab(EditLine *editor, int key)
{
    (void)key;
    /* With more input right behind it, the tab was pasted and is part of the text. */
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0) {
        el_insertstr(editor, "\t");
        return CC_REFRESH;
    }
    const struct script *script = prompt_of(editor)->script;
    const LineInfo *line = el_line(editor);
    struct arena arena = {0};
    struct facet_slice text =
        arena_join(&arena, buffer_slice(&script->text),
                   slice_make(line->buffer, (size_t)(line->cursor - line->buffer)));
    struct completions found = shell_complete(script->cli, text, &arena);
    unsigned char outcome = apply_completions(editor, &found, &arena);
    arena_fini(&arena);
    return outcome;
}

/* The first Ctrl-C ends a statement at its next page. A second is for a call that hangs. */
static void on_interrupt(int number)
{
    if (output_interrupt()) { // NOLINT(bugprone-signal-handler): one atomic exchange
        signal(number, SIG_DFL);
        raise(number);
    }
}

/* Statements hold users' data, so only their owner may read the file. */
static void load_history(struct prompt *prompt)
{
    HistEvent event;
    history(prompt->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(prompt->history, &event, H_SETUNIQUE, 1);
    const char *chosen = getenv("FACET_HISTORY"), *home = getenv("HOME");
    if (chosen != NULL) {
        buffer_add(&prompt->history_path, slice_of(chosen));
    } else if (home != NULL) {
        buffer_format(&prompt->history_path, "%s/.facet_history", home);
    }
    const char *path = buffer_text(&prompt->history_path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct stat file;
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && fchmod(fd, 0600) == 0) {
        history(prompt->history, &event, H_LOAD, path);
    } else {
        prompt->history_path.size = 0;
    }
    if (fd >= 0) {
        close(fd);
    }
}

static void remember_entry(struct prompt *prompt)
{
    HistEvent event;
    const char *entry = buffer_text(&prompt->entry);
    if (entry[strspn(entry, " \t\n")] != '\0') {
        history(prompt->history, &event, H_ENTER, entry);
        if (prompt->history_path.size > 0) {
            history(prompt->history, &event, H_SAVE, buffer_text(&prompt->history_path));
        }
    }
    prompt->entry.size = 0;
}

static void prompt_init(struct prompt *prompt, struct script *script)
{
    /* In the C locale libedit drops every byte that is not ASCII, without a word. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Prompts go to standard error, so that results can be sent elsewhere. */
    EditLine *editor = memory_require(el_init("facet", stdin, stderr, stderr));
    *prompt = (struct prompt){script, editor, .history = memory_require(history_init())};
    load_history(prompt);
    el_set(editor, EL_CLIENTDATA, prompt);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_PROMPT, prompt_text);
    el_set(editor, EL_HIST, history, prompt->history);
    /* The narrow el_set would copy these two strings and never free them. */
    el_wset(editor, EL_ADDFN, L"complete", L"Complete a statement, table or option", on_tab);
    el_set(editor, EL_BIND, "^I", "complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

static void prompt_fini(struct prompt *prompt)
{
    el_end(prompt->editor);
    history_end(prompt->history);
    buffer_fini(&prompt->history_path);
    buffer_fini(&prompt->entry);
}

enum facet_code prompt_run(struct script *script, struct facet_error *err)
{
    struct prompt prompt;
    prompt_init(&prompt, script);
    output_note("Facet %s. 'help' lists the statements; 'exit' or Ctrl-D leaves.", FACET_VERSION);
    enum facet_code rc = FACET_OK;
    while (!script->exited) {
        int count = 0;
        const char *line = el_gets(prompt.editor, &count);
        bool interrupted = output_check(err) == FACET_CANCELLED;
        if (line == NULL) {
            fputc('\n', stderr);
        }
        if (line == NULL && !interrupted) {
            rc = script_run(script, true, err);
            break;
        }
        if (line == NULL) {
            script_discard(script);
        } else {
            buffer_add(&prompt.entry, slice_of(line));
            buffer_add(&script->text, slice_of(line));
            rc = script_run(script, false, err);
        }
        if (script->text.size == 0 || script->exited) {
            remember_entry(&prompt);
        }
    }
    prompt_fini(&prompt);
    return rc;
}
