//! Breaks a good plan in each way that the verifier names.

use pysolate_abi::ToolId;

use super::{plan, tools};
use crate::plan::{MAX_CHAIN, Node, NodeId, Plan, SiteId, Start, Unordered};
use crate::unreadable::Defect;
use crate::verify::Verifier;

const SOURCE: &str = "a = paid(1)\nput(a)\nx = total(2)\nn = sum(range(9))\n";

fn verdict(damage: fn(&mut Plan)) -> Result<(), Defect> {
    let mut plan = plan(SOURCE);
    damage(&mut plan);
    Verifier::default().check(&plan, &tools(), 4)
}

#[test]
fn each_defect_is_found() {
    assert_eq!(verdict(|plan| assert_eq!((plan.sites.len(), plan.sinks.len()), (3, 1))), Ok(()));
    let finds = |defect, damage| assert_eq!(verdict(damage), Err(defect));
    finds(Defect::Undefined, |plan| plan.nodes.push(Node::Not(NodeId(plan.nodes.len()))));
    finds(Defect::Undefined, |plan| plan.sites[0].reach = NodeId(9999));
    finds(Defect::Undefined, |plan| plan.sinks[0].site = SiteId(9));
    finds(Defect::TooDeep, |plan| {
        (0..MAX_CHAIN).for_each(|_| plan.nodes.push(Node::Not(NodeId(plan.nodes.len() - 1))))
    });
    finds(Defect::Undominated, |plan| plan.sites[0].positional = plan.sites[1].positional.clone());
    finds(Defect::Undominated, |plan| plan.sites[0].reach = plan.sites[1].positional[0]);
    finds(Defect::NoSuchTool, |plan| plan.sites[0].tool = ToolId(99));
    finds(Defect::NoLine, |plan| plan.sites[0].line = 5);
    finds(Defect::Forbidden, |plan| plan.sites[1].start = Start::Early { guess: false });
    finds(Defect::Forbidden, |plan| plan.sites[1].start = Start::Warm);
    finds(Defect::Forbidden, |plan| plan.sites[0].tool = tools().find("never").unwrap());
    finds(Defect::Unbudgeted, |plan| plan.sites[0].start = Start::Early { guess: true });
    finds(Defect::Unbindable, |plan| plan.sites[0].positional.clear());
    finds(Defect::UnmarkedRepeat, |plan| plan.sites[0].start = Start::Unordered(Unordered::Loop));
    finds(Defect::NotTotal, |plan| plan.sites[2].tool = plan.sites[0].tool);
    finds(Defect::SunkTooFar, |plan| plan.sinks[0].touched.push("x".into()));
    finds(Defect::SunkTooFar, |plan| plan.sinks[0].sites_after += 1);
    finds(Defect::SunkTooFar, |plan| plan.sinks.push(plan.sinks[0].clone()));
}
