//! Generates deterministic programs. `a` and `b` hold records, `xs` and `ys` lists, and `s` and `t` strings.

use fastrand::Rng;

use super::case::{READS, pick};

const PRELUDE: &str = "\
import sys, contextlib
a, b = inputs, {'id': 2, 'name': 'k1', 'ok': False, 'tags': ['é']}
xs, ys = ['k0'], ['k1', 'k2']
s = 'k0'; t = \"名#('\"
";
const CLASS: &str = "\
class Box:
    def get(self, items):
        items.append('boxed')
box = Box()
";

struct Writer<'a> {
    rng: &'a mut Rng,
    text: String,
    depth: usize,
    functions: usize,
    in_function: bool,
    in_loop: bool,
    has_class: bool,
    literals: usize,
}

pub fn generate(rng: &mut Rng) -> String {
    let has_class = rng.u8(..8) == 0;
    let text = [PRELUDE, if has_class { CLASS } else { "" }].concat();
    let mut writer =
        Writer { rng, text, depth: 0, functions: 0, in_function: false, in_loop: false, has_class, literals: 0 };
    (0..writer.rng.u8(..3)).for_each(|_| writer.function());
    (0..writer.rng.u8(4..14)).for_each(|_| writer.statement());
    writer.line("print(a, b, xs, ys, s, t)");
    writer.line("[{key}, {read}]");
    if writer.rng.u8(..10) == 0 { writer.text.replace('\n', "\r\n") } else { writer.text }
}

impl Writer<'_> {
    /// Replaces each `{hole}` in a template.
    fn fill(&mut self, template: &str) -> String {
        let mut parts = template.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let filled = part.split_once('}').and_then(|(hole, rest)| Some(self.hole(hole)? + rest));
            text += &filled.unwrap_or_else(|| format!("{{{part}"));
        }
        text
    }

    fn hole(&mut self, hole: &str) -> Option<String> {
        let options: &[&str] = match hole {
            "new" => {
                self.literals += 1;
                return Some(format!("'u{}'", self.literals));
            }
            "function" if self.functions > 0 => return Some(format!("f{}", self.rng.usize(..self.functions))),
            "function" | "tool" => &READS,
            "record" => &["a", "b"],
            "list" => &["xs", "ys"],
            "items" => &["{list}", "{list}", "{record}['tags']"],
            "text" => &["s", "t"],
            "key" => &[
                "{new}",
                "{new}",
                "{new}",
                "'k0'",
                "'k0'",
                "'k1'",
                "{text}",
                "{text} + {new}",
                "{record}['name']",
                "{record}.get('id')",
                "str({record}['id'])",
                "f'{a[\"id\"] + 1}-{s}'",
                "{items}",
                "{items}[-1]",
                "[len({items}), {new}]",
                "{record}",
                "{text}.strip()",
                "({new} if {record}['ok'] else {text})",
                "{read}['name']",
            ],
            "read" => &["{tool}({key})", "{tool}({key})", "{tool}(key={key})", "{function}({key})"],
            "risky" => &["{tool}('missing')", "{tool}('late')", "1 // {record}['id']", "{items}[2]", "undefined"],
            "test" => &[
                "{record}['ok']",
                "{record}['id'] > 1",
                "not {read}['ok']",
                "len({items}) == 2",
                "{text}.endswith('0')",
                "{text}.endswith('1')",
                "{record}['ok'] and {read}['ok']",
                "'k1' in {items} or {read}['ok']",
            ],
            _ => return None,
        };
        let template = pick(self.rng, options);
        Some(self.fill(template))
    }

    fn line(&mut self, template: &str) {
        let line = self.fill(template);
        self.text += &format!("{}{line}\n", "    ".repeat(self.depth));
    }

    fn one_of(&mut self, templates: &[&str]) {
        let template = pick(self.rng, templates);
        self.line(template);
    }

    fn block(&mut self, head: &str) {
        self.line(head);
        self.depth += 1;
        (0..self.rng.u8(1..4)).for_each(|_| self.statement());
        self.depth -= 1;
    }

    fn function(&mut self) {
        let (own, declared) = if self.rng.u8(..5) == 0 { ("", "global t") } else { (", t=t", "pass") };
        self.line(&format!("def f{}(key, s='k1', a=a, b=b, xs=xs, ys=ys{own}):", self.functions));
        (self.depth, self.in_function) = (1, true);
        self.line(declared);
        (0..self.rng.u8(..3)).for_each(|_| self.statement());
        self.one_of(&["return {tool}(key)", "return {tool}(key)", "return {read}", "return {record}"]);
        (self.depth, self.in_function) = (0, false);
        self.functions += 1;
    }

    fn statement(&mut self) {
        match self.rng.u8(..if self.depth < 3 { 33 } else { 24 }) {
            0..=6 => self.one_of(&["{record} = {read}", "{record} = {read}", "print({read})", "a, b = {read}, {read}"]),
            7..=9 => self.line("tick()"),
            10 | 11 => self.one_of(&["put({key})", "print(post({key}))", "post({key})", "print(ticket())"]),
            12..=14 => self.one_of(&[
                "{text} = {record}['name']",
                "{text} += {new}",
                "{list} = {items}",
                "{list} = [{key}]",
                "{record} = {record}",
                "xs, ys = ys, xs",
                "print({text} := {new})",
            ]),
            15 | 16 => self.one_of(&[
                "{items}.append({new})",
                "{list} += [{new}]",
                "{record}['name'] = {new}",
                "{items}[0] = {new}",
                "(lambda items: items.append({new}))({items})",
            ]),
            17 => self.one_of(&[
                "print([{tool}(k)['id'] for k in {items}[:2]])",
                "print([{function}(k) for k in ('k0', 'k1')])",
                "print(list(map({function}, ['k0', 'k1'])), {read})",
                "print({function}('k0') if {test} else {function}('k0'), {function}('k0'))",
            ]),
            18 if self.has_class => self.line("box.get({items})"),
            18 if !self.in_function => self.one_of(&["{tool} = {tool}", "r0, r1 = r1, r0", "r3 = lambda key: b"]),
            19 if self.depth > 0 => self.one_of(&["{risky}", "put('lost')"]),
            20 if self.depth > 0 => self.leave(),
            21 if self.depth == 0 => {
                self.literals += 1;
                let name = self.literals;
                self.line(&format!("v{name} = total({{key}})\nn{name} = 0"));
                self.line(&format!("for i{name} in range(9):\n    n{name} += i{name} * 3\nprint(v{name}, n{name})"));
            }
            22 if self.rng.u8(..8) == 0 => self.one_of(&["print(list(locals()))", "eval('xs').append({new})"]),
            22 => self.listing(),
            23 if self.rng.bool() => self.line("[put(k) if {tool}(k)['ok'] else post({key}) for k in ('k0', 'k1', 1)]"),
            18..=23 => self.line("print({tool}({key}), {tool}({new}))"),
            24..=26 => {
                self.block("if {test}:");
                for head in ["elif {test}:", "else:"] {
                    if self.rng.u8(..3) == 0 {
                        self.block(head);
                    }
                }
            }
            27 => {
                let outer = std::mem::replace(&mut self.in_loop, true);
                let head = pick(self.rng, &["for {text} in ['k0', 'k1']:", "for _ in range({record}['id']):"]);
                self.block(head);
                self.in_loop = outer;
            }
            28 => self.block("with contextlib.suppress(ToolError, ArithmeticError, LookupError):"),
            _ => self.attempt(),
        }
    }

    fn listing(&mut self) {
        self.line("found = []");
        self.line("for page in range(40):");
        self.line("    found += (batch := get_page(page))");
        self.one_of(&["    if not batch: break", "    if len(batch) < 2: break"]);
        self.one_of(&["print([{tool}(k)['id'] for k in found[-2:]])", "print({tool}(len(found)))", "put(found[-1])"]);
    }

    fn leave(&mut self) {
        match self.rng.u8(..3) {
            0 if self.in_loop => self.one_of(&["break", "continue"]),
            0 | 1 if self.in_function => self.one_of(&["return {record}", "return {read}"]),
            _ => self.one_of(&["if {test}: sys.exit()", "if {test}: raise SystemExit", "raise KeyError({key})"]),
        }
    }

    fn attempt(&mut self) {
        self.block("try:");
        if self.rng.bool() {
            self.one_of(&["    {risky}", "    {risky}; {list} = {items}; {read}", "    put('lost')"]);
        }
        let clauses: [&[&str]; 5] = [
            &["except Exception:"],
            &["except ToolError as error:", "except Exception:"],
            &["except Exception:", "else:"],
            &["except Exception:", "finally:"],
            &["finally:"],
        ];
        pick(self.rng, &clauses).iter().for_each(|head| self.block(head));
    }
}
