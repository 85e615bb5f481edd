//! A short stretch of the soak in `benches/`.

#[path = "../../benches/soak/mix.rs"]
mod mix;
#[path = "../../benches/soak/world.rs"]
mod world;

use pysolate::{Engine, Package};

use super::alone::ran_elsewhere;

#[test]
fn mixed_runs_leave_no_task_thread_or_descriptor() {
    // Otherwise another test could set it up meanwhile, and the sessions would open it.
    crate::packages::set_up(Package::Numpy);
    if ran_elsewhere() {
        return;
    }
    let engine = Engine::builder().max_guests(world::GUESTS).build().unwrap();
    world::executor().unwrap().block_on(async {
        let world = world::World::new(&engine).await.unwrap();
        mix::run(&world, 0..600).await.unwrap();
        world.at_rest().await.unwrap();
    });
}
