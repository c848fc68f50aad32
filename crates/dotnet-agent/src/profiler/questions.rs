//! Answers the collector's questions, on a thread of its own.

use std::time::Duration;

use super::{Agent, statics};
use crate::protocol::{Answer, Question, Ticket, file, publish};

const PAUSE: Duration = Duration::from_millis(50);

/// Serves for as long as the channel exists. `between` passes the time from one look to the next.
pub fn serve(agent: &'static Agent, mut between: impl FnMut(Duration)) {
    let path = agent.channel.path(file::QUESTION);
    while agent.channel.path(file::ALIVE).exists() {
        if let Ok(bytes) = std::fs::read(&path)
            && let Some((ticket, question)) = bytes.split_at_checked(size_of::<Ticket>())
            && let Some(question) = Question::from_bytes(question)
        {
            let _ = std::fs::remove_file(&path);
            let answer = Answer(answer(agent, question)).to_bytes();
            let _ = publish(&agent.channel.path(file::ANSWER), &[ticket, &answer].concat());
        }
        between(PAUSE);
    }
}

fn answer(agent: &'static Agent, question: Question) -> Result<Vec<u8>, String> {
    match (question, agent.rewriter()) {
        (Question::StaticField { name, os_thread, value_depth }, _) => {
            statics::read(agent, &name, os_thread, value_depth)
        }
        (Question::Rewrite(settings), Some(rewriter)) => rewriter.begin(agent, settings).map(|()| Vec::new()),
        (Question::Revert, Some(rewriter)) => rewriter.end(agent).map(|()| Vec::new()),
        (_, None) => Err("the agent was not attached".into()),
    }
}
