/* sluice generate: from a prompt to text. */
#include "compiler/load.h"
#include "compiler/program.h"
#include "driver/options.h"

static bool run_program(Program *program, const Options *options, const Generation *generation,
                        Error *error) {
    const char *note = NULL;
    program_set_threads(program, (int)options->compile.threads);
    if (!load_weights(&program->engine, program->model, &options->request.weights, &note, error))
        return false;
    print_note(note);
    return generation_run(generation, &program->engine, program->model->entries, error);
}

static bool generate(const Options *given, Error *error) {
    Options options = *given;
    if (!options.compile.entries.count) PUSH(error->arena, options.compile.entries, GENERATE_ENTRY);
    Module *module = load_module(&options.compile, LOAD_FIXING_DIMENSIONS | LOAD_ONE_ENTRY, error);
    if (!module) return false;
    Model *model = describe_entries(module);
    describe_calls(model, module, (Parameters){0});
    const ModelEntry *entry = model->entries;
    Generation generation;
    if (!generation_plan(&generation, model, entry, &options.generating, &options.request.weights,
                         error))
        return false;
    if (!generation.max_tokens) return generation_run(&generation, NULL, entry, error);

    options.compile.stream = entry->dimensions[generated_dimension(entry, error)].name;
    options.compile.streams_only = true;
    Program *program = program_create(module, &options.compile, error);
    bool ok = program && run_program(program, &options, &generation, error);
    program_destroy(program);
    return ok;
}

static const Flag flags[] = {
    LINK_FLAG,
    BACKEND_FLAG("c, llvm (the default, if built in) or interp"),
};

const Command generate_command = {
    .name = "generate",
    .summary = "continue a text with a language model",
    .usage = "FOLDER --prompt TEXT [FLAGS]",
    .description =
        "Compiles the entry `generate` for this machine, and prints its tokens as they come.\n"
        "A Hugging Face folder gives the weights, the constants and the tokenizer, and its config\n"
        "chooses the model from the zoo. For a model of your own, give MODEL -w FOLDER.\n",
    .example = "gpt2 --prompt 'Once upon a time' --temperature 0.8 --top-k 40",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .generates = true,
    .run = generate,
};
