//! Progress of long work, on standard error and only at a terminal.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::harmless;

const QUIET_START: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);

/// Appears once the work has lasted long enough to notice, and clears itself when dropped.
pub struct Progress {
    bar: ProgressBar,
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// A spinner, which turns into a bar once `set` gives it a size.
    pub fn start(message: &str) -> Self {
        let bar = ProgressBar::hidden().with_message(harmless(message).into_owned());
        let painter = std::io::stderr().is_terminal().then(|| {
            let (done, wait) = mpsc::channel();
            let bar = bar.clone();
            let thread = std::thread::spawn(move || {
                let mut pause = QUIET_START;
                while wait.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                    paint(&bar);
                    pause = REDRAW;
                }
            });
            (done, thread)
        });
        Self { bar, painter }
    }

    pub fn set(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
    }

    pub fn set_message(&self, message: &str) {
        self.bar.set_message(harmless(message).into_owned());
    }
}

fn paint(bar: &ProgressBar) {
    let template = match bar.length() {
        Some(_) => "{spinner:.cyan} {bar:24.cyan} {percent:>3}% {wide_msg}",
        None => "{spinner:.cyan} {wide_msg}",
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
    if bar.is_hidden() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.tick();
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((done, thread)) = self.painter.take() {
            drop(done);
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}
