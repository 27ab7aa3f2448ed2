//! The REPL of `cob ask`, with history and name completion.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use cob::kg::{InvalidQuery, Question, Vocabulary, read_questions};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use crate::error::{CliError, Result};
use crate::output::escape_control_characters;

const MAX_HISTORY_SIZE: usize = 1000;

struct Helper<'a>(&'a Vocabulary);

impl Completer for Helper<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let (start, names) = self.0.complete_name(&line[..cursor]);
        Ok((start, names.iter().map(|name| escape_control_characters(name)).collect()))
    }
}

impl Validator for Helper<'_> {
    /// An empty line ends even an unfinished query.
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let text = context.input();
        Ok(match Question::is_unfinished(text) && !text.ends_with('\n') {
            true => ValidationResult::Incomplete,
            false => ValidationResult::Valid(None),
        })
    }
}

impl rustyline::hint::Hinter for Helper<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper<'_> {}

impl rustyline::Helper for Helper<'_> {}

/// Reads the queries that are piped to the prompt, up to the first exit command.
pub fn read_piped_questions(
    vocabulary: &Vocabulary,
) -> Result<Vec<std::result::Result<Question, InvalidQuery>>> {
    let mut questions = read_questions(Path::new("-"), vocabulary)?;
    if questions.is_empty() {
        return Err(CliError::Usage(
            "give a query, or --queries, or run this in a terminal".into(),
        ));
    }
    let end = questions.iter().position(|question| {
        question.as_ref().is_err_and(|invalid| is_exit_command(&invalid.text))
    });
    questions.truncate(end.unwrap_or(usize::MAX));
    Ok(questions)
}

fn is_exit_command(text: &str) -> bool {
    ["quit", "exit", "halt"].contains(&text.trim_end_matches('.'))
}

/// Calls `answer` with each query that is typed in the terminal. A failed query does not end the loop.
pub fn run_repl(vocabulary: &Vocabulary, mut answer: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let to_cli_error =
        |error: ReadlineError| CliError::Incomplete(format!("the prompt failed: {error}"));
    let config = Config::builder().completion_type(CompletionType::List).auto_add_history(true);
    // The prompt goes to the terminal even when the answers go to a file.
    let config = config
        .behavior(Behavior::PreferTerm)
        .max_history_size(MAX_HISTORY_SIZE)
        .map_err(to_cli_error)?;
    let mut editor = Editor::<_, FileHistory>::with_config(config.build()).map_err(to_cli_error)?;
    editor.set_helper(Some(Helper(vocabulary)));
    // The prompt works without a history, so errors in reading or writing it are ignored.
    let history = create_history_path();
    history.iter().for_each(|file| _ = editor.load_history(file));
    let print_help = || {
        let help =
            "Type a query, such as relation(name, X). Tab completes names, and Ctrl-D exits.";
        _ = writeln!(io::stderr(), "{help}");
    };
    print_help();
    loop {
        let line = match editor.readline("?- ") {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            line => line.map_err(to_cli_error)?,
        };
        history.iter().for_each(|file| _ = editor.append_history(file));
        match line.trim() {
            "" => {}
            "help" | "?" => print_help(),
            text if is_exit_command(text) => return Ok(()),
            text => match answer(text) {
                Err(error @ CliError::Output(_)) => return Err(error),
                Err(error) => error.print_message(),
                Ok(()) => {}
            },
        }
    }
}

/// Returns `cob/history` in the user's state directory, and creates its parent if necessary.
fn create_history_path() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let directory = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("cob");
    fs::create_dir_all(&directory).ok().map(|()| directory.join("history"))
}
