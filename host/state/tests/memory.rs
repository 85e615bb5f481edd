//! A memory's two layers, against a plain array of bytes.

use std::sync::Arc;

use pysolate_state::{Interpreter, Memory, Original, PAGE, State};

const IMAGE: usize = 1 << 20;

fn flat(memory: &Memory, image: &[u8]) -> Vec<u8> {
    let mut bytes = image.to_vec();
    bytes.resize(memory.size(), 0);
    memory.segments().for_each(|(at, it)| bytes[at..][..it.size()].copy_from_slice(&it.read(0..it.size())));
    memory.pages().for_each(|(at, page)| bytes[at..][..PAGE].copy_from_slice(page));
    bytes
}

fn saved_and_read(memory: Memory, image: Original) -> Memory {
    let state = State { interpreter: Some(Interpreter::Live(memory.into())), ..State::default() };
    match State::from_bytes(state.to_bytes().into()).unwrap().interpreter {
        Some(Interpreter::Stored(stored)) => stored.unpack(image).unwrap(),
        _ => panic!("it has no memory"),
    }
}

#[test]
fn any_history_of_writes_gives_the_same_bytes_in_few_pieces() {
    let mut rng = fastrand::Rng::with_seed(5);
    let image = Arc::new((0..IMAGE).map(|_| rng.u8(..4)).collect::<Vec<_>>());
    let (mut memory, mut model) = (Memory::new(image.clone()), image.to_vec());
    for round in 0..16 {
        model.resize(model.len() + (rng.usize(..48) << 16), 0);
        for _ in 0..rng.usize(..4) {
            let (start, most) = (rng.usize(..model.len()), 1 << rng.usize(..22));
            let end = model.len().min(start + rng.usize(..most));
            model[start..end].fill(rng.u8(..2));
        }
        let length = model.len();
        model[length - (2 << 20).min(length)..].fill(round);
        memory = memory.succeed(&model, std::slice::from_ref(&(0..model.len())));
        if round % 4 == 0 {
            memory = saved_and_read(memory, image.clone());
        }
        assert!(flat(&memory, &image) == model, "round {round}");
        assert!(memory.pages().filter(|(at, _)| *at >= IMAGE).count() <= 256 && memory.segments().count() <= 3);
    }
    assert!(memory.segments().count() > 1);
}
