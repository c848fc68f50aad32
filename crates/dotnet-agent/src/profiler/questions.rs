//! Answers the collector's questions, on a thread of its own.

use std::time::Duration;

use super::{Agent, statics};
use crate::protocol::{Answer, Question, file, publish};

const PAUSE: Duration = Duration::from_millis(50);

/// Serves for as long as the channel exists. `between` passes the time from one look to the next.
pub fn serve(agent: &'static Agent, mut between: impl FnMut(Duration)) {
    let path = agent.channel.path(file::QUESTION);
    while agent.channel.path(file::ALIVE).exists() {
        if let Some(question) = std::fs::read(&path).ok().as_deref().and_then(Question::from_bytes) {
            let _ = std::fs::remove_file(&path);
            let _ = publish(&agent.channel.path(file::ANSWER), &Answer(answer(agent, question)).to_bytes());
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
