//! Programs that must not compile. Each has a twin that differs in one place and must, which shows
//! that it is refused for the reason meant.

macro_rules! twins {
    ($($name:ident: $before:literal [$bad:literal, $good:literal] $after:literal;)*) => {$(
        #[doc = concat!("```compile_fail\n", twins!(@program $before, $bad, $after), "\n```")]
        #[doc = concat!("```no_run\n", twins!(@program $before, $good, $after), "\n```")]
        mod $name {}
    )*};
    (@program $($part:literal),*) => {
        concat!(
            "use framemill_core::{graph::*, jobs::*, tasks::*};\n",
            "use std::{cell::Cell, rc::Rc, sync::Arc};\n",
            "let pool = Pool::single_threaded(|| std::time::Duration::ZERO, Config::new());\n",
            "let (mut a, mut b, mut graph) = (0, 0, Graph::builder());\n",
            "struct G<W>(W);\n",
            "impl<W: 'static> Game for G<W> { type Kind = u8; type World = W; type Host = (); type Event = (); }\n",
            "struct T<S>(S);\n",
            "impl<W: 'static, S: 'static> Task<G<W>> for T<S> {}\n",
            $($part),*
        )
    };
}

twins! {
    join_races: "pool.join(|| a += 1, || " ["a", "b"] " += 1);";
    join_shares_non_sync: "let c = " ["Cell", "Box"] "::new(0); pool.join(|| (), || { let _c = &c; });";
    join_returns_non_send: "pool.join(|| (), || " ["Rc", "Arc"] "::new(0));";
    loop_races: "pool.for_each(&mut [1, 2], 1, |x| " ["a += *x", "*x += a"] ");";
    loop_zips_one_slice_twice: "let (mut x, y) = ([0], [0]); pool.for_each((&mut x, &" ["x", "y"] "), 1, |_| ());";
    loop_reads_non_sync: "pool.for_each(&[" ["Cell", "Box"] "::new(0)], 1, |_| ());";
    loop_writes_non_send: "pool.for_each(&mut [" ["Rc", "Cell"] "::new(0)], 1, |_| ());";
    scratch_is_non_send: "pool.for_each_with(0..1, 1, &mut [" ["Rc", "Cell"] "::new(0)], |_, _| ());";
    collect_makes_non_send: "pool.collect(0..1, 1, &mut Vec::new(), |i| Some(" ["Rc", "Arc"] "::new(i)));";
    reduce_takes_no_tuner: "pool.reduce(0..1, " ["&Tuner::new()", "1"] ", |_| (), |(), ()| ());";
    scope_races: "pool.scope(|s| { s.spawn(|| a += 1); s.spawn(|| " ["a", "b"] " += 1); });";
    scope_borrows_its_own_local: "pool.scope(|s| { let c = 0; s.spawn(" ["", "move"] " || { let _c = &c; }); });";
    scope_escapes: "pool.scope(|s| " ["s", "1"] ");";
    scope_sends_non_send: "let c = " ["Rc", "Arc"] "::new(0); pool.scope(|s| s.spawn(move || drop(c)));";
    frame_jobs_race: "pool.frame_jobs(&mut JobBuffer::new(2), |j| { j.start((), |()| a += 1); j.start((), |()| " ["a", "b"] " += 1); });";
    frame_job_borrows_its_own_local: "pool.frame_jobs(&mut JobBuffer::new(1), |j| { let c = 0; j.start((), " ["", "move"] " |()| { let _c = &c; }); });";
    frame_job_returns_non_send: "pool.frame_jobs(&mut JobBuffer::new(1), |j| { j.start((), |()| " ["Rc", "Arc"] "::new(0)); });";
    frame_job_waits: "pool.frame_jobs(&mut JobBuffer::new(2), |j| { let h = j.start((), |()| 0).unwrap(); j.start(" ["(), move |()| h.wait()", "h, move |x| x"] "); });";
    handle_escapes: "pool.frame_jobs(&mut JobBuffer::new(1), |j| j.start((), |()| 0).unwrap()" ["", ".wait()"] ");";
    result_is_taken_twice: "pool.frame_jobs(&mut JobBuffer::new(2), |j| { let h = j.start((), |()| " ["Box::new(0)", "0"] ").unwrap(); j.start(&h, drop); h.wait(); });";
    id_of_another_call: "pool.frame_jobs(&mut JobBuffer::new(2), |j| { let id = j.start((), |()| 0).unwrap().id(); pool.frame_jobs(&mut JobBuffer::new(1), |k| { " ["k", "j"] ".start(id, drop); }); });";
    tile_lends_a_row_twice: "pool.for_each(tiles(&mut [0], 1, [1, 1]), 1, |mut t| { let r = t.row(0)" ["", ".len()"] "; t.row(0); drop(r); });";
    sort_sends_non_send: "pool.sort_unstable_by(&mut [" ["Rc", "Cell"] "::new(0)], |a, b| a.cmp(b));";
    background_borrows: "pool.spawn(0, " ["", "move"] " |_| a + 1);";
    background_sends_non_send: "let c = " ["Rc", "Arc"] "::new(0); pool.spawn(0, move |_| drop(c));";
    node_captures_non_send: "let c = Rc::new(0); graph.node(\"\")." ["run", "run_on_caller"] "((), move |_, ()| drop(c.clone()));";
    node_reads_non_sync: "let k = graph.key::<Cell<u8>>(\"\"); graph.node(\"\").run(k." ["read", "write"] "(), |_, _| ());";
    node_writes_non_send: "let k = graph.key::<Rc<u8>>(\"\"); graph.node(\"\")." ["run", "run_on_caller"] "(k.write(), |_, _| ());";
    node_keeps_its_loan: "let (k, mut kept) = (graph.key::<u8>(\"\"), Vec::new()); graph.node(\"\").run(k.read(), move |_, x| kept.push(" ["x", "*x"] "));";
    frame_lends_twice: "let k = [\"1\", \"2\"].map(|n| graph.key::<i32>(n)); graph.build().unwrap().frame().lend(k[0], &mut a).share(k[1], &" ["a", "b"] ").run(&pool);";
    graph_leaves_its_thread: "let g = " ["graph.build().unwrap()", "a"] "; std::thread::spawn(move || drop(g));";
    send_graph_gains_a_local_node: "let mut g = graph.build().unwrap().into_send().unwrap()" ["", ".into_inner()"] "; g.extend(|_| ());";
    pin_shares_non_sync: "let mut assets = framemill_core::assets::Assets::builder(&pool).build(); let h = assets.add(" ["Cell", "Box"] "::new(0), Default::default()); assets.pin(&h);";
    server_pins_non_send: "let mut assets = framemill_core::assets::Assets::builder(&pool).build(); let h = assets.add(" ["Rc", "Arc"] "::new(0), Default::default()); assets.server().pin(&h);";
    edit_keeps_its_loan: "let mut assets = framemill_core::assets::Assets::builder(&pool).build(); let (h, mut kept) = (assets.add(0, Default::default()), Vec::new()); assets.edit(&h, |x, _| kept.push(" ["x", "*x"] "));";
    task_is_non_send: "TaskList::<G<()>>::new(1)." ["spawn", "spawn_local"] "(0, T(Rc::new(0)));";
    async_reads_non_sync_world: "join_at_end::<G<" ["Cell", "Box"] "<u8>>>().reads_world();";
    task_reads_non_sync_task: "fn f(cx: &Context<G<()>>) { cx.get::<T<" ["Cell", "Box"] "<u8>>>(Which::All); }";
    task_holds_world_twice: "fn f(cx: &mut Context<G<u8>>) { let w = " ["", "*"] "cx.world().unwrap(); cx.world_mut(); drop(w); }";
    context_leaves_its_thread: "fn f(cx: &Context<G<()>>) { let id = cx.id(); cx.pool().join(|| (), || " ["cx.id()", "id"] "); }";
}
