//! The pipe to Python: one JSON object on each line. `hstore/channel.py` is the other end.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::fd::AsFd,
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use hstore_diagnostic::Logged;
use hstore_spec::Graph;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Error, Exception, questions::Question};

/// The longest message that Python may send. The largest real recipe's is under 1 MiB.
const MESSAGE_LIMIT: usize = 32 << 20;

/// A Python process that runs functions of the `hstore` package. Dropping it kills the process.
#[derive(Debug)]
pub struct Channel {
    child: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    time_limit: Option<Duration>,
}

#[derive(Serialize)]
struct Call<'a, A> {
    function: &'a str,
    arguments: &'a A,
    graph: Option<&'a Graph>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message<T> {
    Result(T),
    Raised(Box<Exception>),
    Event(Value),
    Ask(Question),
}

impl Channel {
    /// Starts an interpreter that has [`Runtime::arguments`](super::Runtime::arguments). All that
    /// it prints goes to the command's standard error.
    pub fn spawn(mut command: Command) -> Result<Self, Error> {
        // Recipes loop over sets, whose order would otherwise change from run to run.
        command
            .env("PYTHONHASHSEED", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
            .logged()
            .spawn()
            .map(Self::new)
            .map_err(Error::Start)
    }

    /// Takes over an interpreter that has been started.
    ///
    /// # Panics
    /// Unless its standard input and output are pipes.
    pub fn new(mut child: Child) -> Self {
        let input = Some(child.stdin.take().expect("standard input is piped"));
        let output = child.stdout.take().expect("standard output is piped");
        Self {
            child,
            input,
            output: BufReader::with_capacity(1 << 16, output),
            time_limit: None,
        }
    }

    /// Gives each later call this long.
    pub fn limit_time(&mut self, limit: Duration) {
        self.time_limit = Some(limit);
    }

    /// The process's id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Runs `hstore.<function>(**arguments)`, and answers its questions about `graph` meanwhile.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        function: &str,
        arguments: &impl Serialize,
        graph: Option<&Graph>,
        on_event: &mut dyn FnMut(Value),
    ) -> Result<T, Error> {
        let started = Instant::now();
        self.send(&Call {
            function,
            arguments,
            graph,
        })?;
        loop {
            match serde_json::from_slice(&self.receive(started)?).map_err(protocol)? {
                Message::Result(result) => return Ok(result),
                Message::Raised(exception) => return Err(Error::Raised(exception)),
                Message::Event(event) => on_event(event),
                Message::Ask(question) => self.send(&match question.answer(graph) {
                    Ok(answer) => json!({ "answer": answer }),
                    Err(reason) => json!({ "refused": reason }),
                })?,
            }
        }
    }

    /// Lets the process end by itself, and waits for it.
    pub fn finish(mut self) -> io::Result<ExitStatus> {
        self.input = None;
        self.child.wait()
    }

    fn send(&mut self, message: &impl Serialize) -> Result<(), Error> {
        let mut line = serde_json::to_vec(message).map_err(protocol)?;
        line.push(b'\n');
        match self
            .input
            .as_mut()
            .expect("open until finished")
            .write_all(&line)
        {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(self.ended()),
            result => Ok(result?),
        }
    }

    fn receive(&mut self, started: Instant) -> Result<Vec<u8>, Error> {
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') {
            self.await_output(started)?;
            let mut available = match self.output.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result?,
            };
            match available.read_until(b'\n', &mut line)? {
                0 => return Err(self.ended()),
                taken => self.output.consume(taken),
            }
            if line.len() > MESSAGE_LIMIT {
                return Err(protocol(format!(
                    "a message is over {} MiB",
                    MESSAGE_LIMIT >> 20
                )));
            }
        }
        Ok(line)
    }

    fn await_output(&mut self, started: Instant) -> Result<(), Error> {
        let Some(limit) = self.time_limit else {
            return Ok(());
        };
        while let Some(left) = limit.checked_sub(started.elapsed()) {
            let timeout = PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX);
            let mut pipe = [PollFd::new(
                self.output.get_ref().as_fd(),
                PollFlags::POLLIN,
            )];
            if !self.output.buffer().is_empty()
                || poll(&mut pipe, timeout).is_ok_and(|ready| ready > 0)
            {
                return Ok(());
            }
        }
        self.child.kill()?;
        Err(Error::TimedOut(limit))
    }

    /// The pipe closes just before the process ends. One that lives on without it is killed.
    fn ended(&mut self) -> Error {
        let give_up = Instant::now() + Duration::from_secs(2);
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < give_up {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.child
            .kill()
            .and_then(|()| self.child.wait())
            .map_or_else(Error::Pipe, Error::Ended)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // Both fail only for a process that is gone already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn protocol(cause: impl ToString) -> Error {
    Error::Protocol(cause.to_string())
}
