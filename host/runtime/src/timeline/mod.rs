//! Draws a run as one self-contained HTML page: each line of source beside the time that its calls took.
//!
//! Invariant: the page has no script and loads nothing, and all of the program's text in it is escaped.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use pysolate_jobs::{Fate, LogicalCall, PhysicalCall};
use pysolate_prepared::{ObjectState, PreparedObject};

use crate::result::{RunResult, ScoutReport};

const MAX_LINE_CHARS: usize = 200;
/// In a longer program, only the lines near a call are shown.
const MAX_PLAIN_LINES: usize = 400;
const CONTEXT_LINES: usize = 2;

impl RunResult {
    /// A page that shows when this run's calls were made, worked on and waited for. `source` is the program.
    pub fn timeline(&self, title: &str, source: &[u8]) -> String {
        Timeline { result: self, title, source: &String::from_utf8_lossy(source) }.to_string()
    }
}

struct Timeline<'a> {
    result: &'a RunResult,
    title: &'a str,
    source: &'a str,
}

#[derive(Default)]
struct Row<'a> {
    physical: Vec<&'a PhysicalCall>,
    calls: Vec<&'a LogicalCall>,
    objects: Vec<&'a PreparedObject>,
}

impl Display for Timeline<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (title, style) = (Escaped(self.title), include_str!("style.css"));
        write!(
            f,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}: Pysolate timeline</title>\n<style>\n{style}</style></head>\n<body>\n<h1>{title}</h1>\n"
        )?;
        self.summary(f)?;
        f.write_str(include_str!("legend.html"))?;
        f.write_str("<table>\n<tr class=\"axis\"><td></td><td></td><td class=\"track\">")?;
        let step = tick_step(self.result.elapsed_ms);
        for at in (0..).map(|tick| f64::from(tick) * step).take_while(|at| *at <= self.result.elapsed_ms * 0.95) {
            write!(f, "<span style=\"left:{:.3}%\">{} ms</span>", self.percent(at), (at * 1000.0).round() / 1000.0)?;
        }
        f.write_str("</td></tr>\n")?;
        self.rows(f)?;
        f.write_str("</table>\n</body></html>\n")
    }
}

impl Timeline<'_> {
    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let RunResult { calls, physical, elapsed_ms, error, .. } = self.result;
        let waited = calls.iter().fold(0.0, |sum, call| sum + call.end_ms - call.start_ms);
        let worked = physical.iter().fold(0.0, |sum, work| sum + work.end_ms - work.start_ms);
        let wasted = physical.iter().filter(|work| work.fate.is_waste()).count();
        writeln!(
            f,
            "<p><b>{elapsed_ms:.0} ms</b> in all. Calls: {}, which waited {waited:.0} ms. \
             Requests: {}, which took {worked:.0} ms. Wasted: {wasted}.</p>",
            calls.len(),
            physical.len()
        )?;
        if let Some(ScoutReport { passes, hints, stale, cpu_ms, stopped }) = &self.result.scout {
            let stopped = stopped.map(|reason| format!(" It was stopped: {reason}.")).unwrap_or_default();
            writeln!(
                f,
                "<p>The scout took {cpu_ms:.0} ms of processor time. \
                 Passes: {passes}. Calls found: {hints}. Given up: {stale}.{stopped}</p>"
            )?;
        }
        error.iter().try_for_each(|error| {
            writeln!(f, "<p class=\"error\">{}: {}</p>", Escaped(&error.kind), Escaped(&error.message))
        })
    }

    fn rows(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let source = self.source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines: Vec<_> = source.split_terminator(['\n', '\r']).collect();
        let known = |line: u32| if line as usize <= lines.len() { line as usize } else { 0 };
        let mut rows = BTreeMap::<usize, Row<'_>>::new();
        self.result.physical.iter().for_each(|work| rows.entry(known(work.line)).or_default().physical.push(work));
        self.result.calls.iter().for_each(|call| rows.entry(known(call.line)).or_default().calls.push(call));
        self.result.objects.iter().for_each(|object| rows.entry(known(object.line)).or_default().objects.push(object));

        for (number, text) in (1..).zip(&lines) {
            let near =
                rows.range(number.max(CONTEXT_LINES + 1) - CONTEXT_LINES..=number + CONTEXT_LINES).next().is_some();
            if near || lines.len() <= MAX_PLAIN_LINES {
                self.row(f, &number.to_string(), text, rows.get(&number))?;
            }
        }
        rows.get(&0).map_or(Ok(()), |row| self.row(f, "", "(no line)", Some(row)))
    }

    fn row(&self, f: &mut Formatter<'_>, number: &str, text: &str, row: Option<&Row<'_>>) -> fmt::Result {
        write!(
            f,
            "<tr><td class=\"number\">{number}</td><td class=\"code\">{}</td><td class=\"track\">",
            Escaped(text)
        )?;
        if let Some(row) = row {
            // Requests that overlap in time get strips of their own.
            let mut strips: Vec<Vec<&PhysicalCall>> = Vec::new();
            for work in &row.physical {
                match strips.iter_mut().find(|strip| strip.last().is_none_or(|last| last.end_ms <= work.start_ms)) {
                    Some(strip) => strip.push(work),
                    None => strips.push(vec![work]),
                }
            }
            for strip in strips {
                f.write_str("<div class=\"strip\">")?;
                strip.into_iter().try_for_each(|work| self.work(f, work))?;
                f.write_str("</div>")?;
            }
            row.objects.iter().try_for_each(|object| self.object(f, object))?;
            f.write_str("<div class=\"strip logical\">")?;
            for at in row.objects.iter().filter_map(|object| object.claim_ms) {
                self.bar(f, "wait", (at, at), "claimed")?;
            }
            row.calls.iter().try_for_each(|call| self.call(f, call))?;
            f.write_str("</div>")?;
            Self::reasons(f, &row.calls)?;
        }
        f.write_str("</td></tr>\n")
    }

    /// Why a line's direct calls waited, and for how long in all.
    fn reasons(f: &mut Formatter<'_>, calls: &[&LogicalCall]) -> fmt::Result {
        let mut waits = BTreeMap::<_, (usize, f64)>::new();
        for (reason, call) in calls.iter().filter_map(|call| Some((call.reason?, call))) {
            let (count, ms) = waits.entry((reason.message, reason.line)).or_default();
            (*count, *ms) = (*count + 1, *ms + call.end_ms - call.start_ms);
        }
        waits.into_iter().try_for_each(|((message, line), (count, ms))| {
            let after = line.map(|line| format!(" after line {line}")).unwrap_or_default();
            let calls = if count == 1 { "1 call".into() } else { format!("{count} calls") };
            write!(f, "<p class=\"reason\">{calls} waited {ms:.0} ms{after}: {}</p>", Escaped(message))
        })
    }

    fn work(&self, f: &mut Formatter<'_>, work: &PhysicalCall) -> fmt::Result {
        let class = match work.fate {
            Fate::Adopted => "early",
            Fate::Direct => "direct",
            _ => "waste",
        };
        let facts = format!("{:?} from {:?}, {:?}", work.kind, work.origin, work.fate).to_lowercase();
        self.bar(f, class, (work.start_ms, work.end_ms), &format!("{}: {facts}", work.tool))
    }

    fn object(&self, f: &mut Formatter<'_>, object: &PreparedObject) -> fmt::Result {
        let class = if object.state == ObjectState::Claimed { "early" } else { "waste" };
        let state = format!("{:?}", object.state).to_lowercase();
        let reason = object.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        f.write_str("<div class=\"strip\">")?;
        self.bar(f, class, (object.start_ms, object.end_ms), &format!("{}: {state}{reason}", object.path))?;
        f.write_str("</div>")
    }

    fn call(&self, f: &mut Formatter<'_>, call: &LogicalCall) -> fmt::Result {
        let served = format!("{:?}", call.served).to_lowercase();
        let why = call.reason.map(|reason| format!(" ({})", reason.message)).unwrap_or_default();
        let label = format!("{} called, {served}{why}, with {}", call.tool, call.args);
        self.bar(f, "wait", (call.start_ms, call.end_ms), &label)
    }

    fn bar(&self, f: &mut Formatter<'_>, class: &str, (start, end): (f64, f64), label: &str) -> fmt::Result {
        let (left, width, label) = (self.percent(start), self.percent(end - start), Escaped(label));
        write!(
            f,
            "<i class=\"{class}\" style=\"left:{left:.3}%;width:{width:.3}%\" \
             title=\"{label} ({start:.1} to {end:.1} ms)\">{label}</i>"
        )
    }

    fn percent(&self, ms: f64) -> f64 {
        100.0 * ms / self.result.elapsed_ms.max(0.001)
    }
}

/// A round number of milliseconds that gives four to ten ticks.
fn tick_step(total_ms: f64) -> f64 {
    let least = total_ms.max(0.01) / 10.0;
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| *step >= least).unwrap_or(10.0 * power)
}

/// Text for an element or a quoted attribute, cut to a readable length.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().take(MAX_LINE_CHARS + 1).enumerate().try_for_each(|(index, letter)| match letter {
            _ if index == MAX_LINE_CHARS => f.write_str("…"),
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            _ => write!(f, "{letter}"),
        })
    }
}
