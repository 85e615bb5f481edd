//! Grows a plan as source arrives.
//!
//! Invariant: source is only ever appended, and a statement's sites depend only on the source up to it. So the
//! sealed source extends whatever a candidate came from, and the sealed plan extends every earlier view of it.

use std::sync::Arc;

use pysolate_contract::Toolset;

use crate::analyze::Analyzer;
use crate::encoding::Encoding;
use crate::lower;
use crate::plan::Plan;
use crate::split::{Splitter, Statement};
use crate::unreadable::Unreadable;
use crate::verify::Verifier;

/// Compiles one program, in time linear in its length however it is cut into chunks.
pub struct Planner {
    tools: Arc<Toolset>,
    splitter: Splitter,
    analyzer: Analyzer,
    verifier: Verifier,
    last_line: u32,
    encoding: Encoding,
}

impl Planner {
    /// A planner that has seen no source.
    pub fn new(tools: Arc<Toolset>) -> Self {
        let (splitter, verifier) = Default::default();
        Self {
            analyzer: Analyzer::new(tools.clone()),
            tools,
            splitter,
            verifier,
            last_line: 0,
            encoding: Encoding::Utf8,
        }
    }

    /// Plans a whole program.
    pub fn plan_of(tools: Arc<Toolset>, source: &[u8]) -> Plan {
        let mut planner = Self::new(tools);
        planner.feed(source);
        planner.seal()
    }

    /// Reads more source, and says whether that closed a statement.
    pub fn feed(&mut self, chunk: &[u8]) -> bool {
        let mut any = false;
        // Pieces keep the list of closed statements short.
        for piece in chunk.chunks(4096) {
            let mut closed = Vec::new();
            if self.plan().is_complete() {
                self.splitter.feed(piece, &mut closed);
            }
            any |= !closed.is_empty();
            closed.into_iter().for_each(|statement| self.add(&statement));
        }
        any
    }

    /// The verified plan of the statements closed so far.
    pub fn plan(&self) -> &Plan {
        self.analyzer.plan()
    }

    /// Ends the source.
    pub fn seal(mut self) -> Plan {
        let mut closed = Vec::new();
        self.splitter.finish(&mut closed);
        closed.into_iter().for_each(|statement| self.add(&statement));
        lower::with_stack(0, || self.analyzer.finish());
        self.verify(self.last_line);
        let plan = self.analyzer.into_plan();
        let needs = plan.needs();
        Plan { needs_scout: plan.leaves_calls_out(&needs, &self.tools), last_needed: plan.last_needed(&needs), ..plan }
    }

    fn add(&mut self, Statement { text, line }: &Statement) {
        if !self.plan().is_complete() {
            return;
        }
        if *line == 1 {
            self.encoding = Encoding::declared_in(text);
        }
        self.last_line = line.saturating_add(text.iter().filter(|&&byte| byte == b'\n').count() as u32);
        let analysed = if !self.encoding.agrees_with_utf8(text) {
            Err(Unreadable::Encoding)
        } else {
            lower::parse(text, *line, |statements| self.analyzer.add(&statements, text.len())).flatten()
        };
        let blank = text.split(|&byte| byte == b'\n').take_while(|line| matches!(line.trim_ascii(), [] | [b'#', ..]));
        let first_line = line.saturating_add(blank.count() as u32);
        if let Err(reason) = analysed {
            self.analyzer.plan_mut().stopped = Some((first_line, reason));
        }
        self.verify(first_line);
    }

    /// A plan with a defect is dropped whole, and the program runs as it is written.
    fn verify(&mut self, line: u32) {
        if let Err(defect) = self.verifier.check(self.analyzer.plan(), &self.tools, self.last_line) {
            let stopped = Some((line, Unreadable::Unverified(defect)));
            *self.analyzer.plan_mut() = Plan { stopped, ..Plan::default() };
            self.verifier = Verifier::default();
        }
    }
}
