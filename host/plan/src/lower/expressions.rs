//! Lowers expressions and assignment targets.

use std::sync::Arc;

use pysolate_abi::Value;
use rustpython_parser::ast::{self, Ranged};

use super::{Lowered, Lowering};
use crate::ops::Op;
use crate::syntax::{Call, Clause, Expr, Function, Stmt, Target};

impl Lowering {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        self.nested(|this| this.unchecked_expr(expr))
    }

    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Lowered<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn boxed(&mut self, expr: &ast::Expr) -> Lowered<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn unchecked_expr(&mut self, expr: &ast::Expr) -> Lowered<Expr> {
        use ast::Expr as E;
        Ok(match expr {
            E::Constant(constant) => literal(&constant.value),
            E::Name(name) => Expr::Name(self.mention(&name.id)),
            E::Attribute(it) => Expr::Attribute(self.boxed(&it.value)?, it.attr.as_str().into()),
            E::Subscript(it) => Expr::Apply(Op::Index, self.exprs([&*it.value, &it.slice])?),
            E::List(ast::ExprList { elts, .. }) | E::Tuple(ast::ExprTuple { elts, .. }) => {
                Expr::Apply(Op::List, self.exprs(elts)?)
            }
            E::Dict(it) => {
                let op = if it.keys.iter().all(Option::is_some) { Op::Dict } else { Op::Other };
                Expr::Apply(op, self.exprs(it.keys.iter().zip(&it.values).flat_map(|(k, v)| k.iter().chain([v])))?)
            }
            E::BinOp(it) => Expr::Apply(operator(it.op), self.exprs([&*it.left, &it.right])?),
            E::UnaryOp(it) => {
                let op = match it.op {
                    ast::UnaryOp::Not => Op::Not,
                    ast::UnaryOp::USub => Op::Negate,
                    _ => Op::Other,
                };
                Expr::Apply(op, vec![self.expr(&it.operand)?])
            }
            E::Compare(it) => self.comparison(&it.left, &it.ops, &it.comparators)?,
            E::BoolOp(it) => self.logic(it.op.is_and(), &it.values)?,
            E::IfExp(it) => Expr::Conditional {
                test: self.boxed(&it.test)?,
                then: self.boxed(&it.body)?,
                otherwise: self.boxed(&it.orelse)?,
            },
            E::JoinedStr(it) => Expr::Apply(Op::Format, self.exprs(&it.values)?),
            E::FormattedValue(it) => match (&it.format_spec, it.conversion) {
                (None, ast::ConversionFlag::None | ast::ConversionFlag::Str) => self.expr(&it.value)?,
                (spec, _) => Expr::Apply(Op::Fresh, self.exprs([&*it.value].into_iter().chain(spec.as_deref()))?),
            },
            E::Call(call) => Expr::Call(Box::new(self.call(call)?)),
            E::NamedExpr(it) => match self.target(&it.target)? {
                Target::Name(name) => Expr::Walrus(name, self.boxed(&it.value)?),
                _ => Expr::Opaque(vec![self.expr(&it.value)?]),
            },
            E::Lambda(it) => {
                let body = |this: &mut Self| Ok(vec![Stmt::Return(this.expr(&it.body)?)]);
                let function = self.scoped(Some(&it.args), it.range().len(), body)?;
                self.function(function, &it.args)?
            }
            E::ListComp(ast::ExprListComp { elt, generators, .. })
            | E::SetComp(ast::ExprSetComp { elt, generators, .. }) => self.comprehension(generators, &[elt])?,
            E::GeneratorExp(it) => self.kept_generator(it)?,
            E::DictComp(it) => self.comprehension(&it.generators, &[&it.key, &it.value])?,
            E::Set(it) => Expr::Other(self.exprs(&it.elts)?),
            E::Starred(it) => Expr::Other(vec![self.expr(&it.value)?]),
            E::Slice(it) => {
                Expr::Other(self.exprs([&it.lower, &it.upper, &it.step].into_iter().flat_map(|x| x.as_deref()))?)
            }
            E::Await(ast::ExprAwait { value, .. }) | E::YieldFrom(ast::ExprYieldFrom { value, .. }) => {
                self.scope.yields = true;
                Expr::Opaque(vec![self.expr(value)?])
            }
            E::Yield(it) => {
                self.scope.yields = true;
                Expr::Opaque(self.exprs(it.value.as_deref())?)
            }
        })
    }

    /// The defaults belong to the scope around the function.
    pub(super) fn function(&mut self, function: Function, args: &ast::Arguments) -> Lowered<Expr> {
        let params = args.posonlyargs.iter().chain(&args.args).chain(&args.kwonlyargs);
        let defaults = params.map(|param| param.default.as_deref().map(|default| self.expr(default)).transpose());
        Ok(Expr::Function(Arc::new(function), defaults.collect::<Lowered<_>>()?))
    }

    fn logic(&mut self, and: bool, values: &[ast::Expr]) -> Lowered<Expr> {
        match values {
            [] => Ok(Expr::Other(Vec::new())),
            [only] => self.expr(only),
            [first, rest @ ..] => {
                let left = self.boxed(first)?;
                Ok(Expr::Logic { and, left, right: Box::new(self.nested(|this| this.logic(and, rest))?) })
            }
        }
    }

    fn comparison(&mut self, left: &ast::Expr, ops: &[ast::CmpOp], rights: &[ast::Expr]) -> Lowered<Expr> {
        use ast::CmpOp as C;
        let operands = self.exprs([left].into_iter().chain(rights.first()))?;
        let (op, negated) = match ops {
            [C::Eq] => (Op::Equal, false),
            [C::NotEq] => (Op::Equal, true),
            [C::Is] => (Op::Is, false),
            [C::IsNot] => (Op::Is, true),
            [C::In] => (Op::In, false),
            [C::NotIn] => (Op::In, true),
            [C::Lt] => (Op::Less, false),
            [C::GtE] => (Op::Less, true),
            [C::Gt] => (Op::Greater, false),
            [C::LtE] => (Op::Greater, true),
            // The rest of a chain is evaluated only if its first link holds.
            _ => {
                let right = Box::new(Expr::Other(self.exprs(rights.iter().skip(1))?));
                return Ok(Expr::Logic { and: true, left: Box::new(Expr::Other(operands)), right });
            }
        };
        let test = Expr::Apply(op, operands);
        Ok(if negated { Expr::Apply(Op::Not, vec![test]) } else { test })
    }

    fn call(&mut self, call: &ast::ExprCall) -> Lowered<Call> {
        let callee = self.expr(&call.func)?;
        let positional = call.args.iter().map(|argument| match argument {
            ast::Expr::GeneratorExp(it) => self.nested(|this| this.comprehension(&it.generators, &[&it.elt])),
            other => self.expr(other),
        });
        let positional = positional.collect::<Lowered<_>>()?;
        let name = |keyword: &ast::Keyword| keyword.arg.as_deref().unwrap_or("**").into();
        let keywords = call.keywords.iter().map(|keyword| Ok((name(keyword), self.expr(&keyword.value)?)));
        let keywords = keywords.collect::<Lowered<_>>()?;
        let starred = call.args.iter().any(ast::Expr::is_starred_expr) || call.keywords.iter().any(|k| k.arg.is_none());
        Ok(Call { callee, positional, keywords, starred, line: self.line_of(call.start()) })
    }

    /// A generator that is not handed straight to a call may run much later, so its names escape as a function's do.
    fn kept_generator(&mut self, generator: &ast::ExprGeneratorExp) -> Lowered<Expr> {
        let outer = std::mem::take(&mut self.scope.used);
        let body = self.comprehension(&generator.generators, &[&generator.elt])?;
        let free: Vec<_> = std::mem::replace(&mut self.scope.used, outer).into_iter().collect();
        self.list(free.len())?;
        self.scope.used.extend(free.iter().cloned());
        Ok(Expr::Opaque(vec![body, Expr::Function(Arc::new(Function { free, ..Function::default() }), Vec::new())]))
    }

    fn comprehension(&mut self, generators: &[ast::Comprehension], elements: &[&ast::Expr]) -> Lowered<Expr> {
        let mut clauses = Vec::new();
        for generator in generators {
            // A comprehension's targets are not locals of the function around it.
            let bound = self.scope.bound.len();
            let target = self.target(&generator.target)?;
            self.scope.bound.truncate(bound);
            clauses.push(Clause {
                target,
                iterable: self.expr(&generator.iter)?,
                filters: self.exprs(&generator.ifs)?,
            });
        }
        Ok(Expr::Comprehension { clauses, elements: self.exprs(elements.iter().copied())? })
    }

    pub(super) fn target(&mut self, target: &ast::Expr) -> Lowered<Target> {
        use ast::Expr as E;
        self.nested(|this| {
            Ok(match target {
                E::Name(name) => Target::Name(this.bind(&name.id)),
                E::Starred(it) => this.target(&it.value)?,
                E::List(ast::ExprList { elts, .. }) | E::Tuple(ast::ExprTuple { elts, .. }) => Target::Unpack {
                    items: elts.iter().map(|item| this.target(item)).collect::<Lowered<_>>()?,
                    starred: elts.iter().any(E::is_starred_expr),
                },
                E::Subscript(it) => Target::Member { owner: this.expr(&it.value)?, index: Some(this.expr(&it.slice)?) },
                E::Attribute(it) => Target::Member { owner: this.expr(&it.value)?, index: None },
                _ => return Err(crate::unreadable::Unreadable::Syntax),
            })
        })
    }
}

pub(super) fn operator(op: ast::Operator) -> Op {
    match op {
        ast::Operator::Add => Op::Add,
        ast::Operator::Sub => Op::Subtract,
        ast::Operator::Mult => Op::Multiply,
        ast::Operator::FloorDiv => Op::FloorDivide,
        ast::Operator::Mod => Op::Modulo,
        ast::Operator::Pow => Op::Power,
        _ => Op::Other,
    }
}

fn literal(constant: &ast::Constant) -> Expr {
    Expr::Const(match constant {
        ast::Constant::None => Value::None,
        ast::Constant::Bool(flag) => Value::Bool(*flag),
        // The parser reads an escaped surrogate as U+FFFD, where CPython keeps it.
        ast::Constant::Str(text) if !text.contains('\u{fffd}') => Value::Str(text.clone()),
        ast::Constant::Bytes(bytes) => Value::Bytes(bytes.clone()),
        ast::Constant::Int(number) if number.bits() < 4096 => number.clone().into(),
        ast::Constant::Float(number) => Value::Float(*number),
        _ => return Expr::Other(Vec::new()),
    })
}
