//! The tutorial's program works, and is the one on its page.

use super::*;
use framemill::PoolBuilder;

#[test]
fn each_step_works_and_the_gold_is_found_only_once() -> Result<(), BoxError> {
    for workers in [0, 3] {
        let pool = PoolBuilder::new().workers(workers).build()?;
        try_loops(&pool);
        try_graph(&pool)?;
        try_loading(&pool)?;
        try_streaming(&pool)?;
        let saves = tempfile::tempdir()?;
        assert_eq!(play(&pool, saves.path())?, 40);
        assert_eq!(play(&pool, saves.path())?, 0);
    }
    Ok(())
}

#[test]
fn the_page_has_the_whole_program() {
    let page = include_str!("../../docs/tutorial.md");
    let blocks = page.split("```rust").skip(1).filter_map(|rest| rest.split("```").next());
    let on_page: Vec<&str> = blocks.flat_map(str::lines).filter(|line| !line.is_empty()).collect();
    let program = include_str!("main.rs").lines().skip_while(|line| !line.starts_with("use "));
    assert_eq!(on_page, program.filter(|line| !line.is_empty()).collect::<Vec<_>>());
}
