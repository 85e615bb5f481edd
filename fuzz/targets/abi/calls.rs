//! Drives the job table as the `plm` imports do. A handle works once, in its own run, and a call gets only an
//! outcome that its contract allows at its call site.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arbitrary::Arbitrary;
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Authority, Effect, FailureKind, FailurePolicy, Share, Temporal, Toolset};
use pysolate_jobs::{Broker, Handles, Hint, JobId, Jobs, MAX_OPEN_CALLS, Origin, Policy, Refusal, WorkKind};
use tokio::time::{Instant, sleep, timeout};

use crate::Name;
use crate::provider::{LEASE, Moment, TOOLS, Terms, World, pick};

const FOR_EVER: Duration = Duration::from_secs(3600);

#[derive(Arbitrary, Debug)]
pub struct Setup {
    tools: [Terms; TOOLS],
    calls: u8,
    speculative: u8,
    promotion: bool,
}

/// A tool and one of two keys. Half are the same, so that steps often meet.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Target(u8);

#[derive(Arbitrary, Debug)]
pub enum Step {
    Prepare { target: Target, same_path: bool, scout: bool },
    Linearize(Target),
    Materialize(Name),
    Call(Target),
    Discard(Name),
    AwaitAny([Name; 2]),
    Wait(u8),
    ChangeWorld,
    WriteFile,
    FailNext(u8),
    Revoke(Target),
    Grant(Target),
    Restart,
}

/// What the model knows of an open call.
struct Site {
    moment: Moment,
    /// The counter after the last write that the run had seen finish.
    written: u64,
}

struct Run {
    number: usize,
    jobs: Jobs,
    candidates: Handles<JobId>,
    open: Handles<JobId>,
    /// The model's copies of those two tables.
    prepared: Vec<u64>,
    sites: HashMap<u64, Site>,
    calls: u64,
    written: u64,
}

struct Tenant {
    world: World,
    broker: Arc<Broker>,
    policy: Policy,
    issued: Vec<u64>,
    /// The run that each request first served.
    served: HashMap<usize, usize>,
    runs: usize,
    reported: usize,
}

impl Target {
    fn tool(self) -> ToolId {
        ToolId(pick(&[0, 0, 0, 0, 0, 1, 1, 2], self.0))
    }

    fn key(self) -> i64 {
        pick(&[0, 0, 0, 0, 1], self.0 >> 3)
    }
}

pub async fn check(setup: Setup, steps: impl Iterator<Item = (usize, Step)>) {
    let world = World::default();
    let tools = setup.tools.iter().enumerate().map(|(id, terms)| terms.define(id, &world)).collect();
    let broker = Arc::new(Broker::new(Arc::new(Toolset::new(tools).unwrap())));
    let (calls, speculative) = (pick(&[1000, 40, 3], setup.calls), pick(&[64, 2, 0], setup.speculative));
    let policy = Policy {
        early: true,
        calls,
        speculative,
        result_bytes: 1 << 10,
        sharing: true,
        promotion: setup.promotion,
        replay: false,
        suspends: false,
        approval_timeout: std::time::Duration::MAX,
    };
    let mut tenant = Tenant { world, broker, policy, issued: Vec::new(), served: HashMap::new(), runs: 0, reported: 0 };

    let mut runs = [tenant.start(), tenant.start()];
    for (run, step) in steps {
        tenant.step(&mut runs[run], step).await;
    }
    for run in runs {
        tenant.end(run).await;
    }
    sleep(FOR_EVER).await;
    let state = tenant.world.state();
    assert_eq!(tenant.reported, state.requests.len(), "each request is in exactly one report");
    assert_eq!((state.drafts, state.in_flight), (0, [0; TOOLS]), "work outlived its runs");
}

impl Tenant {
    fn start(&mut self) -> Run {
        self.runs += 1;
        let (candidates, open, prepared, sites) = Default::default();
        let jobs = Jobs::new(self.broker.clone(), self.policy.clone());
        Run { number: self.runs, jobs, candidates, open, prepared, sites, calls: 0, written: 0 }
    }

    async fn end(&mut self, run: Run) {
        let report = run.jobs.close(Instant::now()).await;
        assert_eq!(report.calls.len() as u64, run.calls);
        self.reported += report.physical.len();
        let tools = self.broker.tools();
        let wasted = report.physical.iter().filter(|work| {
            let alone = tools[tools.find(&work.tool).unwrap()].contract.share == Share::None;
            alone && work.origin != Origin::Demand && work.kind != WorkKind::Snapshot && work.fate.is_waste()
        });
        assert!(wasted.count() as u64 <= self.policy.speculative, "early work passed its budget: {report:#?}");
    }

    fn args(&self, target: Target) -> Arguments {
        self.broker.tools()[target.tool()].bind(vec![target.key().into()], Vec::new()).unwrap()
    }

    async fn step(&mut self, run: &mut Run, step: Step) {
        match step {
            Step::Prepare { target, same_path, scout } => {
                let (tool, origin) = (target.tool(), if scout { Origin::Scout } else { Origin::Plan });
                let hint = Hint { tool, args: self.args(target), same_path, origin, line: 0 };
                let Some(job) = run.jobs.prepare(hint) else { return };
                assert!(self.broker.tools()[tool].contract.allows(same_path));
                self.issued.push(run.candidates.issue(job));
                run.prepared.extend(self.issued.last());
            }
            Step::Linearize(target) => _ = self.linearize(run, target),
            Step::Materialize(name) => self.materialize(run, name.among(&self.issued)).await,
            Step::Call(target) => {
                if let Some(handle) = self.linearize(run, target) {
                    self.materialize(run, handle).await;
                }
            }
            Step::Discard(name) => {
                let handle = name.among(&self.issued);
                let (job, expected) = (run.candidates.redeem(handle), run.prepared.contains(&handle));
                assert_eq!(job.is_some(), expected);
                run.prepared.retain(|other| *other != handle);
                job.into_iter().for_each(|job| run.jobs.discard(job));
            }
            Step::AwaitAny(names) => {
                let handles = names.map(|name| name.among(&self.issued));
                let jobs = handles.map(|handle| run.open.get(handle).copied());
                let first = timeout(FOR_EVER, run.jobs.any_outcome(&jobs)).await.expect("a wait never ends");
                let before = Instant::now();
                self.materialize(run, handles[first]).await;
                assert_eq!(before, Instant::now(), "the call that was said to be ready was not");
            }
            Step::Wait(milliseconds) => sleep(Duration::from_millis(milliseconds.into())).await,
            Step::ChangeWorld => self.world.state().counter += 1,
            Step::WriteFile => {
                run.jobs.wrote_file();
                self.world.state().counter += 1;
                run.written = self.world.state().counter;
            }
            Step::FailNext(kind) => {
                use FailureKind::{Definite, Throttled, Transient, Unknown};
                self.world.state().next_failure = Some(pick(&[Definite, Transient, Throttled, Unknown], kind));
            }
            Step::Revoke(target) | Step::Grant(target) => {
                let revoked = matches!(step, Step::Revoke(_));
                if revoked {
                    self.broker.revoke(target.tool())
                } else {
                    self.broker.grant(target.tool())
                }
                let grant = &mut self.world.state().grants[target.tool().index()];
                (grant.revoked, grant.changes) = (revoked, grant.changes + 1);
                grant.revocations += u32::from(revoked);
            }
            Step::Restart => {
                let ended = std::mem::replace(run, self.start());
                self.end(ended).await;
            }
        }
    }

    fn linearize(&mut self, run: &mut Run, target: Target) -> Option<u64> {
        let moment = self.world.state().now(target.tool().index(), target.key());
        let (spent, crowded) = (run.calls == self.policy.calls, run.sites.len() == MAX_OPEN_CALLS);
        if !spent && !crowded {
            self.world.state().demanded.push((moment.tool, moment.key));
        }
        match (run.jobs.linearize(target.tool(), self.args(target), 1), spent, crowded) {
            (Err(Refusal::OutOfCalls(_)), true, _) | (Err(Refusal::TooManyOpen), false, true) => None,
            (Ok(job), false, false) => {
                let handle = run.open.issue(job);
                run.sites.insert(handle, Site { moment, written: run.written });
                run.calls += 1;
                self.issued.push(handle);
                Some(handle)
            }
            other => panic!("the budgets were misjudged: {other:?}"),
        }
    }

    async fn materialize(&mut self, run: &mut Run, handle: u64) {
        let (job, site) = (run.open.redeem(handle), run.sites.remove(&handle));
        assert_eq!(job.is_some(), site.is_some());
        let (Some(job), Some(site)) = (job, site) else { return };
        let outcome = timeout(FOR_EVER, run.jobs.materialize(job)).await.expect("a call never ends");
        assert!(matches!(run.jobs.materialize(job).await, Err(Refusal::NoSuchCall)), "a call had two outcomes");
        match outcome {
            Ok(delivery) => {
                self.judge(run, &site, Value::decode(&delivery.encoded).unwrap().as_i64().unwrap() as usize, None)
            }
            Err(Refusal::Failed(failure)) => match failure.detail.as_i64() {
                Some(request) => self.judge(run, &site, request as usize, Some(failure.kind)),
                None if failure.message == "no snapshot" => {}
                None => {
                    let (then, now) = (site.moment.grant, self.world.state().grants[site.moment.tool]);
                    assert!(then.revoked || then.changes != now.changes, "a call failed for no reason: {failure}");
                }
            },
            Err(refusal) => panic!("an open call was refused: {refusal}"),
        }
    }

    /// Checks that the answer to a request may be a call's outcome.
    fn judge(
        &mut self,
        run: &mut Run,
        Site { moment: site, written }: &Site,
        request: usize,
        failed: Option<FailureKind>,
    ) {
        let request = self.world.state().requests[request];
        let contract = &self.broker.tools()[ToolId(site.tool as u32)].contract;
        let holds = |holds: bool, rule: &str| assert!(holds, "{rule}:\n{site:?}\n{request:?}\n{contract:?}");
        holds((request.tool, request.key) == (site.tool, site.key), "it answers another call");
        holds(!site.grant.revoked, "the tool was revoked");
        if let Some(first) = self.served.insert(request.order, run.number) {
            holds(
                contract.share == Share::Tenant || contract.share == Share::Run && first == run.number,
                "it is reused",
            );
        }
        if contract.temporal != Temporal::Immutable {
            holds(request.counter >= *written, "it misses the run's own write");
        }
        if contract.effect != Effect::SilentRead && failed.is_none() {
            run.written = run.written.max(request.counter);
        }
        if request.order >= site.order {
            return;
        }

        holds(contract.effect == Effect::SilentRead, "an effect came before its call");
        holds(request.grant.revocations == site.grant.revocations, "it outlived a revocation");
        holds(
            request.grant.changes == site.grant.changes || contract.authority == Authority::Prepare,
            "it is of an old grant",
        );
        let lasting = failed == Some(FailureKind::Definite) && contract.failure != FailurePolicy::Retry;
        holds(failed.is_none() || lasting, "an early failure was not silent");
        let fresh = match contract.temporal {
            Temporal::Immutable | Temporal::Snapshot => true,
            Temporal::Versioned => request.counter == site.counter,
            Temporal::Leased(_) => site.at - request.at < LEASE,
            _ => false,
        };
        holds(fresh, "it is out of date");
    }
}
