//! Many writers, crashes, failing disks and second devices.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, assert_has};

#[test]
fn no_signal_id_is_used_twice() {
    let sandbox = Sandbox::classic();
    for _ in 0..2 {
        sandbox.feedback(3, "tabs", "positive", "Use tabs");
        sandbox.dream();
    }
    assert_eq!(sandbox.notes_in("inbox/processed").len(), 6);

    // Two devices that have not synced yet, each with the id that it gave itself.
    let first_id = |device: Sandbox| {
        let mut command =
            device.command("brain feedback --topic tabs --signal positive --principle Tabs --json");
        Output::of(command.env_remove("O2B_DEVICE_ID"), b"").json()["signal_id"].take()
    };
    assert_ne!(first_id(Sandbox::classic()), first_id(Sandbox::classic()));
}

#[test]
fn a_reused_id_never_overwrites_its_namesake_and_a_copy_never_counts() {
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    let name = sandbox.notes_in("inbox/processed").remove(0);
    let original = sandbox.read(&format!("inbox/processed/{name}"));

    sandbox.write(&format!("inbox/{name}"), &original);
    assert_eq!(sandbox.dream()["changed"], false);

    sandbox.write(&format!("inbox/{name}"), original.replace("Use tabs", "Use tabs, always"));
    sandbox.dream();
    assert_eq!(sandbox.read(&format!("inbox/processed/{name}")), original);
    assert_eq!(
        (sandbox.notes_in("inbox").len(), sandbox.notes_in("inbox/processed").len()),
        (0, 4)
    );
}

#[test]
fn eight_writers_during_dreams_lose_and_double_nothing() {
    let sandbox = Sandbox::classic();
    sandbox.learn("shared", "A rule for all");
    let lines = [
        "brain feedback --topic busy --signal positive --principle Busy",
        "brain apply-evidence --pref shared --artifact a --result applied",
    ];
    std::thread::scope(|scope| {
        for worker in 0..10 {
            let lines = if worker < 8 { lines.repeat(3) } else { vec!["brain dream"; 3] };
            let mut commands: Vec<_> =
                lines.into_iter().map(|line| sandbox.command(line)).collect();
            scope.spawn(move || {
                commands.iter_mut().for_each(|command| drop(Output::of(command, b"").ok()))
            });
        }
    });
    sandbox.dream();
    assert_eq!(sandbox.notes_in("inbox/processed").len(), 3 + 24);
    assert_eq!((sandbox.events("feedback"), sandbox.events("apply-evidence")), (3 + 24, 24));
    assert_eq!(sandbox.preference("shared")["applied_count"], 24);
    assert_chained(&sandbox.log_rows());

    // As a careless merge would leave it.
    sandbox.write("log/2026-03-01.desk.jsonl", sandbox.read("log/2026-03-01.desk.jsonl").repeat(2));
    assert_eq!(sandbox.dream()["changed"], false);
}

#[test]
fn of_two_dreams_at_once_the_second_has_nothing_to_do() {
    let sandbox = Sandbox::classic();
    sandbox.feedback(3, "tabs", "positive", "Use tabs");
    let commands = [(); 2].map(|()| sandbox.command("brain dream --json"));
    let dreams = commands.map(|mut command| {
        std::thread::spawn(move || Output::of(&mut command, b"").json()["changed"] == true)
    });
    assert_eq!(
        dreams.map(|dream| dream.join().unwrap()).iter().filter(|changed| **changed).count(),
        1
    );
}

/// Recomputes the chain from the format's definition.
fn assert_chained(rows: &[Value]) {
    let mut prev = Value::Null;
    for row in rows {
        let payload: BTreeMap<_, _> = row["payload"].as_object().unwrap().iter().collect();
        let canonical = format!(
            r#"{{"kind":{},"payload":{},"prev":{prev},"ts":{}}}"#,
            row["kind"],
            json!(payload),
            row["ts"]
        );
        assert_eq!(
            (&row["prev"], row["h"].as_str().unwrap()),
            (&prev, &*o2b::text::sha256(canonical))
        );
        prev = row["h"].clone();
    }
}

/// A vault whose next dream creates, replaces, moves, removes and appends.
#[cfg(debug_assertions)]
fn about_to_dream() -> Sandbox {
    let sandbox = Sandbox::classic();
    sandbox.learn("old", "The old way");
    sandbox.learn("used", "A rule in use");
    sandbox.evidence(1, "used", "applied");
    sandbox.feedback(3, "old", "negative", "The new way");
    sandbox
}

#[cfg(debug_assertions)]
fn restore(sandbox: &Sandbox, files: &BTreeMap<String, String>) {
    fs::remove_dir_all(sandbox.path("")).unwrap();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
}

#[cfg(debug_assertions)]
fn dream_with_fault(sandbox: &Sandbox, fault: &str) -> Option<i32> {
    Output::of(sandbox.command("brain dream").env("O2B_FAULT", fault), b"").status
}

#[test]
#[cfg(debug_assertions)]
fn a_dream_that_fails_at_any_write_lands_whole_or_not_at_all() {
    let sandbox = about_to_dream();
    let before = sandbox.files();
    sandbox.dream();
    let after = sandbox.files();

    let readers = ["brain status", "brain list", "hook active-inject", "brain query --topic old"];
    for write in 1.. {
        restore(&sandbox, &before);
        if dream_with_fault(&sandbox, &format!("crash:{write}")) == Some(0) {
            assert!(write > 20, "only {write} writes were tried");
            break;
        }
        sandbox.run(readers[write % readers.len()]).ok();
        // Only a crash before the journal leaves nothing to finish.
        assert_eq!(
            &sandbox.files(),
            if write == 1 { &before } else { &after },
            "crash at write {write}"
        );

        restore(&sandbox, &before);
        let status = dream_with_fault(&sandbox, &format!("error:{write}"));
        sandbox.run("brain status").ok();
        assert_eq!(
            &sandbox.files(),
            if status == Some(0) { &after } else { &before },
            "error at write {write}"
        );
    }
}

#[test]
#[cfg(debug_assertions)]
fn recovery_never_overwrites_an_edit_made_after_the_crash() {
    let sandbox = about_to_dream();
    let before = sandbox.files();
    for write in 2.. {
        restore(&sandbox, &before);
        if dream_with_fault(&sandbox, &format!("crash:{write}")) == Some(0) {
            break;
        }
        sandbox.edit("preferences/pref-used.md", "A rule in use", "Edited by hand");
        sandbox.dream();
        let used = sandbox.preference("used");
        assert_eq!(
            (&used["principle"], &used["status"]),
            (&json!("Edited by hand"), &json!("confirmed")),
            "write {write}"
        );
        assert_eq!(
            sandbox.notes_in("preferences"),
            ["pref-old-rebut.md", "pref-used.md"],
            "write {write}"
        );
        assert_eq!(sandbox.json("brain status")["problems"], json!([]), "write {write}");
        assert_chained(&sandbox.log_rows());
    }
}

#[test]
#[cfg(unix)]
fn a_linked_file_keeps_its_link_and_mode_and_undo_records_are_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::classic();
    sandbox.learn("tabs", "Use tabs");
    let link = sandbox.path("preferences/pref-tabs.md");
    let real = sandbox.home.join("real.md");
    fs::rename(&link, &real).unwrap();
    symlink(&real, &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();

    sandbox.run("brain pin tabs").ok();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert!(link.is_symlink());
    assert_has(&fs::read_to_string(&real).unwrap(), "pinned: true");
    assert_eq!(mode(&real), 0o640);

    let state = sandbox.home.join(".local/state");
    let undo = crate::sandbox::files_under(&state)
        .into_keys()
        .find(|name| name.contains("/undo/"))
        .unwrap();
    assert_eq!(mode(&state.join(undo)), 0o600);
}
