//! A contestant's process. It is stopped between samples, so that its threads disturb nobody.

use harness::THREADS_VARIABLE;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// One line of a program's list.
pub struct Entry {
    program: String,
    number: usize,
    pub threads: usize,
    /// `row`, or `row/case`.
    pub case: String,
    pub name: String,
    pub setting: String,
}

impl Entry {
    /// A program's settings, and so its entries' numbers, depend on the number of threads.
    pub fn list(program: &str, threads: usize) -> Vec<Self> {
        let output = Command::new(program).env(THREADS_VARIABLE, threads.to_string()).output();
        let output = output.unwrap_or_else(|error| panic!("{program}: {error}"));
        assert!(output.status.success(), "{program} could not list its entries");
        let entry = |(number, line): (usize, &str)| {
            let mut fields = line.split('\t').map(String::from);
            let [case, name, setting] = [(); 3].map(|()| fields.next().unwrap_or_default());
            Self { program: program.into(), number, threads, case, name, setting }
        };
        String::from_utf8_lossy(&output.stdout).lines().enumerate().map(entry).collect()
    }

    pub fn row(&self) -> &str {
        self.case.split('/').next().unwrap_or_default()
    }

    pub fn start(&self) -> Contestant<'_> {
        let mut command = Command::new(&self.program);
        command.env(THREADS_VARIABLE, self.threads.to_string());
        command.arg(self.number.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("the program has been listed");
        let answers = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut contestant = Contestant { entry: self, child, answers };
        contestant.answer();
        contestant
    }
}

pub struct Contestant<'a> {
    pub entry: &'a Entry,
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Contestant<'_> {
    fn signal(&self, signal: libc::c_int) {
        // SAFETY: it takes only numbers, and the process is our own child.
        unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
    }

    fn answer(&mut self) -> String {
        let Entry { case, name, .. } = self.entry;
        let answer = self.answers.next().and_then(Result::ok);
        self.signal(libc::SIGSTOP);
        answer.unwrap_or_else(|| panic!("{name} ended, or failed its check, in {case}"))
    }

    pub fn sample(&mut self) -> f64 {
        self.signal(libc::SIGCONT);
        writeln!(self.child.stdin.as_ref().expect("it is piped")).expect("it is listening");
        self.answer().parse().expect("a sample is a number")
    }
}

impl Drop for Contestant<'_> {
    /// Lets it end by itself, so that it checks its result and removes its files.
    fn drop(&mut self) {
        self.signal(libc::SIGCONT);
        let passed = self.child.wait().is_ok_and(|status| status.success());
        let Entry { case, name, .. } = self.entry;
        assert!(passed || std::thread::panicking(), "{name} failed its check in {case}");
    }
}
