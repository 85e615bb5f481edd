//! Lowers statements. Each of CPython's becomes exactly one of ours, so that both count them alike.

use std::sync::Arc;

use pysolate_abi::Value;
use rustpython_parser::ast::{self, Ranged};

use super::expressions::operator;
use super::{Lowered, Lowering};
use crate::syntax::{Expr, MAX_PATH, Name, Stmt, Target, Try};

fn evaluate(expr: Expr) -> Stmt {
    Stmt::Assign(Vec::new(), expr)
}

fn unknown() -> Expr {
    Expr::Other(Vec::new())
}

fn bind_unknown(targets: Vec<Target>) -> Stmt {
    Stmt::Assign(targets, unknown())
}

impl Lowering {
    pub(super) fn block(&mut self, body: &[ast::Stmt]) -> Lowered<Vec<Stmt>> {
        self.nested(|this| body.iter().map(|stmt| this.stmt(stmt)).collect())
    }

    fn targets<'a>(&mut self, targets: impl IntoIterator<Item = &'a ast::Expr>) -> Lowered<Vec<Target>> {
        targets.into_iter().map(|target| self.target(target)).collect()
    }

    fn stmt(&mut self, stmt: &ast::Stmt) -> Lowered<Stmt> {
        use ast::Stmt as S;
        Ok(match stmt {
            S::Expr(it) => evaluate(self.expr(&it.value)?),
            S::Assign(it) => Stmt::Assign(self.targets(&it.targets)?, self.expr(&it.value)?),
            S::AnnAssign(it) => {
                let target = self.target(&it.target)?;
                match &it.value {
                    Some(value) => Stmt::Block(vec![Stmt::Assign(vec![target], self.expr(value)?)]),
                    None => Stmt::Block(Vec::new()),
                }
            }
            S::AugAssign(it) => match self.target(&it.target)? {
                Target::Name(name) => Stmt::Augment(self.mention(&name), operator(it.op), self.expr(&it.value)?),
                // The target is evaluated before the value here.
                member => {
                    Stmt::Block(vec![bind_unknown(vec![member]), evaluate(Expr::Opaque(vec![self.expr(&it.value)?]))])
                }
            },
            S::Delete(it) => bind_unknown(self.targets(&it.targets)?),
            S::TypeAlias(it) => bind_unknown(self.targets([&*it.name])?),
            S::FunctionDef(ast::StmtFunctionDef { name, args, body, decorator_list, .. })
            | S::AsyncFunctionDef(ast::StmtAsyncFunctionDef { name, args, body, decorator_list, .. }) => {
                let mut function = self.scoped(Some(args), stmt.range().len(), |this| this.block(body))?;
                function.plain &= stmt.is_function_def_stmt();
                let mut parts = self.exprs(decorator_list)?;
                parts.push(self.function(function, args)?);
                let value = if parts.len() == 1 { parts.remove(0) } else { Expr::Opaque(parts) };
                Stmt::Assign(vec![Target::Name(self.bind(name))], value)
            }
            S::ClassDef(it) => {
                let keywords = it.keywords.iter().map(|keyword| &keyword.value);
                let mut parts = self.exprs(it.decorator_list.iter().chain(&it.bases).chain(keywords))?;
                let body = self.scoped(None, stmt.range().len(), |this| this.block(&it.body))?;
                parts.push(Expr::Function(Arc::new(body), Vec::new()));
                Stmt::Assign(vec![Target::Name(self.bind(&it.name))], Expr::Opaque(parts))
            }
            S::Import(it) => Stmt::Block(it.names.iter().map(|alias| self.import(None, alias)).collect()),
            S::ImportFrom(it) => {
                let relative = it.level.is_some_and(|level| level.to_u32() > 0);
                let module = it.module.as_deref().filter(|module| !relative && module.len() <= MAX_PATH).unwrap_or(".");
                Stmt::Block(it.names.iter().map(|alias| self.import(Some(module), alias)).collect())
            }
            S::If(it) => {
                Stmt::If { test: self.expr(&it.test)?, then: self.block(&it.body)?, otherwise: self.block(&it.orelse)? }
            }
            S::While(it) => self.repeat(None, &it.test, &it.body, &it.orelse)?,
            S::For(ast::StmtFor { target, iter, body, orelse, .. })
            | S::AsyncFor(ast::StmtAsyncFor { target, iter, body, orelse, .. }) => {
                self.repeat(Some(target), iter, body, orelse)?
            }
            S::Try(ast::StmtTry { body, handlers, orelse, finalbody, .. })
            | S::TryStar(ast::StmtTryStar { body, handlers, orelse, finalbody, .. }) => {
                let body = self.block(body)?;
                let handlers = handlers.iter().map(|handler| self.handler(handler)).collect::<Lowered<_>>()?;
                let otherwise = self.block(orelse)?;
                let jumps = self.scope.jumps;
                let finally = self.block(finalbody)?;
                Stmt::Try(Box::new(Try { body, handlers, otherwise, finally, swallows: self.scope.jumps > jumps }))
            }
            S::With(ast::StmtWith { items, body, .. }) | S::AsyncWith(ast::StmtAsyncWith { items, body, .. }) => {
                let managers = self.exprs(items.iter().map(|item| &item.context_expr))?;
                let targets = self.targets(items.iter().filter_map(|item| item.optional_vars.as_deref()))?;
                Stmt::With { managers, body: vec![bind_unknown(targets), Stmt::Block(self.block(body)?)] }
            }
            S::Match(it) => {
                Stmt::Block(vec![evaluate(Expr::Opaque(vec![self.expr(&it.subject)?])), self.cases(&it.cases)?])
            }
            S::Return(it) => {
                self.scope.jumps += 1;
                Stmt::Return(it.value.as_deref().map_or(Ok(Expr::Const(Value::None)), |value| self.expr(value))?)
            }
            S::Break(_) | S::Continue(_) => {
                self.scope.jumps += 1;
                Stmt::Jump
            }
            S::Raise(it) => Stmt::Raise(self.exprs([&it.exc, &it.cause].into_iter().flat_map(|part| part.as_deref()))?),
            // The message is evaluated only on failure, and a failed assertion is a failure, not an exit.
            S::Assert(it) => {
                let right = Box::new(Expr::Other(self.exprs(it.msg.as_deref())?));
                evaluate(Expr::Other(vec![Expr::Logic { and: false, left: Box::new(self.expr(&it.test)?), right }]))
            }
            S::Global(ast::StmtGlobal { names, .. }) | S::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                self.scope.declared.extend(names.iter().map(|name| Name::from(name.as_str())));
                Stmt::Pass
            }
            S::Pass(_) => Stmt::Pass,
        })
    }

    fn import(&mut self, module: Option<&str>, alias: &ast::Alias) -> Stmt {
        let name = alias.name.as_str();
        let first = name.split('.').next().unwrap_or(name);
        match (module, alias.asname.as_deref()) {
            _ if name == "*" => Stmt::ImportAll,
            (Some(module), renamed) => Stmt::Import(self.bind(renamed.unwrap_or(name)), format!("{module}.{name}")),
            (None, Some(renamed)) => Stmt::Import(self.bind(renamed), name.to_owned()),
            (None, None) => Stmt::Import(self.bind(first), first.to_owned()),
        }
    }

    fn repeat(
        &mut self,
        target: Option<&ast::Expr>,
        head: &ast::Expr,
        body: &[ast::Stmt],
        orelse: &[ast::Stmt],
    ) -> Lowered<Stmt> {
        let bound = self.scope.bound.len();
        let target = target.map(|target| self.target(target)).transpose()?;
        let (head, body, otherwise) = (self.expr(head)?, self.block(body)?, self.block(orelse)?);
        self.list(self.scope.bound.len() - bound)?;
        Ok(Stmt::Loop { target, head, body, otherwise, binds: self.scope.bound[bound..].to_vec() })
    }

    fn handler(&mut self, ast::ExceptHandler::ExceptHandler(handler): &ast::ExceptHandler) -> Lowered<Vec<Stmt>> {
        let caught = Expr::Other(self.exprs(handler.type_.as_deref())?);
        let names = handler.name.iter().map(|name| Target::Name(self.bind(name))).collect();
        Ok(vec![Stmt::Assign(names, caught), Stmt::Block(self.block(&handler.body)?)])
    }

    /// A `match` is a chain of branches that nobody can predict. A case that fails may still bind names.
    fn cases(&mut self, cases: &[ast::MatchCase]) -> Lowered<Stmt> {
        let Some((case, rest)) = cases.split_first() else { return Ok(Stmt::Pass) };
        let mut captures = Vec::new();
        self.captures(&case.pattern, &mut captures)?;
        let guard = Box::new(Expr::Other(self.exprs(case.guard.as_deref())?));
        let test = Expr::Logic { and: true, left: Box::new(unknown()), right: guard };
        let (then, otherwise) = (self.block(&case.body)?, vec![self.nested(|this| this.cases(rest))?]);
        Ok(Stmt::Block(vec![bind_unknown(captures), Stmt::If { test, then, otherwise }]))
    }

    fn captures(&mut self, pattern: &ast::Pattern, found: &mut Vec<Target>) -> Lowered<()> {
        use ast::Pattern as P;
        let (name, inner): (_, Vec<_>) = match pattern {
            P::MatchValue(_) | P::MatchSingleton(_) => (None, Vec::new()),
            P::MatchSequence(ast::PatternMatchSequence { patterns, .. })
            | P::MatchOr(ast::PatternMatchOr { patterns, .. }) => (None, patterns.iter().collect()),
            P::MatchMapping(it) => (it.rest.as_ref(), it.patterns.iter().collect()),
            P::MatchClass(it) => (None, it.patterns.iter().chain(&it.kwd_patterns).collect()),
            P::MatchStar(it) => (it.name.as_ref(), Vec::new()),
            P::MatchAs(it) => (it.name.as_ref(), it.pattern.as_deref().into_iter().collect()),
        };
        found.extend(name.map(|name| Target::Name(self.bind(name))));
        self.nested(|this| inner.into_iter().try_for_each(|pattern| this.captures(pattern, found)))
    }
}
