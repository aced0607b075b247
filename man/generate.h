/* Writers of man pages and completions. Each joins what the option tables say to `fixed`, the
 * text of the part that is the same whatever the tables hold. */
#pragma once

#include "base/output.h"
#include "cli/options/command.h"

/* The page of one command, or of stint itself for the global options. */
void write_page(struct output *output, const struct command *command, const char *fixed);
/* "stint-trace-record", for the caller to free. */
char *page_name(const struct command *command);

void write_bash(struct output *output, const char *fixed);
void write_fish(struct output *output, const char *fixed);
void write_zsh(struct output *output, const char *fixed);

/* One way to type an option. */
struct spelling {
    char *word;      /* "-g", "--children" or "--no-children" */
    char *summary;   /* the start of its help */
    char *values;    /* as operand_values gives them; "" for an option without a value */
    bool takes_word; /* the next word is its value */
    const struct option *option;
};

typedef VECTOR(struct spelling) spelling_list;

spelling_list spellings_of(const struct command *command);
void spellings_deinit(spelling_list *spellings);

/* What to offer, for the caller to free: files, folders, events, processes, users, programs or
 * nothing, or "words" and then the words. */
char *operand_values(const struct command *command);
/* The global options and then each command. The caller frees the vector. */
command_list all_commands(void);
