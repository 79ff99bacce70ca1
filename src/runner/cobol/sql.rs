//! The precompiler's output: each EXEC SQL becomes a call of `sql.c`.

use anyhow::Result;

use super::render::Edit;
use crate::program::Program;
use crate::program::ir::Op;
use crate::runner::database::Server;

/// Well below cobc's limit.
const ARGUMENTS_PER_CALL: usize = 32;

pub fn edits(program: &Program, unit: usize) -> Vec<Edit> {
    let blocks = program.sql.blocks.iter().enumerate().filter(|(_, block)| block.unit == unit);
    let edits = blocks.map(|(number, block)| {
        let mut tokens = block.tokens.clone();
        let chunks = block.arguments.chunks(ARGUMENTS_PER_CALL);
        let last = chunks.len();
        let calls = chunks.zip(1..).map(|(arguments, count)| {
            let first = if count == last { number.to_string() } else { "+".into() };
            format!("CALL \"CVSQL\" USING \"{first}\" {} RETURNING OMITTED END-CALL", arguments.join(" "))
        });
        let mut text = calls.chain(block.jumps.clone()).collect::<Vec<_>>().join(" ");
        if !block.is_statement {
            tokens.end += usize::from(program.units[unit].tokens.get(tokens.end).is_some_and(|next| next.text == "."));
        } else if text.is_empty() {
            text = "CONTINUE".into();
        }
        Edit { tokens, text }
    });
    edits.collect()
}

pub fn server(program: &Program) -> Result<Option<Server>> {
    let statements = program.sql.blocks.iter().map(|block| match &program.code[block.at?].op {
        Op::Sql(op) => Some(op.statement.clone()),
        _ => None,
    });
    program.sql.database.as_ref().map(|database| Server::start(database, statements.collect())).transpose()
}
