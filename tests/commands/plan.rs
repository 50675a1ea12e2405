//! `plan -f`

use std::fs;

use super::*;

#[tokio::test]
async fn it_shows_every_step_before_anything_is_installed_and_writes_nothing() {
    let world = World::setup().uninstalled().start().await;
    let roomier = NewSubnet::new("a", "10.0.16.0/20");
    let roomier = world.subnet_by_hand(roomier).await.id;
    let nodeless = NewSubnet::new("d", "10.0.3.0/24");
    let nodeless = world.subnet_by_hand(nodeless).await.id;
    let minimal = example("minimal");

    let shown = plan(&world, &minimal, &[]).await;
    assert_eq!(shown.code, Some(2), "{shown:#?}");
    assert_mentions(&shown.stderr, &["the CRD is not installed"]);
    assert_mentions(
        &shown.stdout,
        &[
            "EfsStorage shared (new)",
            "+ create the file system",
            &format!("{} holds a node", world.cluster().subnets[0].id),
            &format!("{nodeless} is the private subnet with the most free addresses"),
            "+ create the StorageClass shared (waits for the file system)",
            "+ create the IAM role",
        ],
    );
    assert!(!shown.stdout.contains(&roomier), "{}", shown.stdout);
    assert!(!shown.stdout.contains("not ready"), "{}", shown.stdout);
    assert!(!shown.stdout.contains('\u{1b}'), "colour in a pipe");

    let report = plan(&world, &minimal, &["-o", "json"]).await.json();
    assert_eq!(report["changes"], true);
    let mut steps = report["storages"][0]["steps"].as_array().unwrap().clone();
    steps.retain(|step| step["action"] == "CreateMountTarget");
    assert_eq!(steps.len(), 4);
    assert!(steps.iter().all(|it| it["waitsFor"] == "the file system"));

    let wrong = manifest(
        "shared",
        "storageClasses: [{name: a, directoryPerms: 0755}]",
    );
    let place = "(stdin):6: spec.storageClasses[0].directoryPerms";
    assert_refused(plan(&world, &wrong, &[]).await, &[place]);

    let denial = Fault::deny().on("ec2:DescribeSubnets");
    world.aws().inject(denial).await.unwrap();
    let words = ["incomplete", "ec2:DescribeSubnets"];
    assert_refused(plan(&world, &minimal, &[]).await, &words);

    assert!(writes_by_commands(&world).await.is_empty());
    assert_eq!(world.storage_class("shared").await, None);
    assert_eq!(world.annotated_role().await, None);
}

#[tokio::test]
async fn it_foretells_the_operators_writes_and_is_empty_afterwards() {
    let world = World::standard().await;
    let file = manifest("shared", "tags: {team: data}");
    let report = plan(&world, &file, &["-ojson"]).await;
    assert_eq!((report.code, &*report.stderr), (Some(2), ""));
    assert!(world.object("shared").await.is_none());

    kubectl_apply(&world, &file).await;
    world.ready("shared").await;
    until_plan_is_empty(&world, &file).await;
    assert_mentions(&plan(&world, &file, &[]).await.success(), &["No changes."]);
    let report = report.json();
    let steps = [&report["storages"][0]["steps"], &report["driverSteps"]];
    let steps = steps.into_iter().flat_map(|it| it.as_array().unwrap());
    let is_in_aws = |step: &&Value| {
        let action = step["action"].as_str().unwrap();
        !["CreateClass", "AnnotateServiceAccount", "EvictPod"].contains(&action)
    };
    let activity = world.activity().await;
    let mut written = activity.aws_writes();
    written.retain(|call| call.outcome == "ok");
    assert_eq!(
        steps.filter(is_in_aws).count(),
        written.len(),
        "{written:#?}"
    );
    let stored = world.run_kubectl(&["get", "efs", "-oyaml"]).await.success();
    plan(&world, &stored, &[]).await.success();

    let edit = json!({"spec": {"deletionPolicy": "Delete"}});
    merge_patch(&world.efs_storages(), "shared", edit).await;
    let is_seen = |status: &EfsStorageStatus| status.observed_generation == 2;
    world.until_status("shared", "seen the edit", is_seen).await;
    plan(&world, &file, &[]).await.success();
    kubectl_apply(&world, &file).await;

    let before = world.object("shared").await.unwrap();
    assert_eq!(before.metadata.generation, Some(2), "apply keeps the edit");
    let only_a = "network: {allow: {vpc: false, cidrs: [10.0.0.0/24]}}";
    let narrowed = plan(&world, &manifest("shared", only_a), &[]).await;
    assert_eq!(narrowed.code, Some(2));
    assert_mentions(
        &narrowed.stdout,
        &[
            "(its spec changes)",
            "remove the tag team",
            "these nodes lose access: node-b and node-c",
            "warning NodesNotAdmitted",
        ],
    );
    let lost = manifest("other", "fileSystem: {id: fs-0123456789abcdef0}");
    let lost = plan(&world, &lost, &[]).await.stdout;
    assert_mentions(&lost, &["not ready FileSystemNotFound"]);

    // Only the API server can know that a field is frozen by now.
    let frozen = manifest("shared", "fileSystem: {performanceMode: MaxIO}");
    let words = ["(stdin):6: ", "performanceMode"];
    assert_refused(plan(&world, &frozen, &[]).await, &words);
    for name in ["shared", "new"] {
        for (spec, field) in [
            ("storageClases: []", "spec.storageClases"),
            ("deletionPolicy: Shred", "spec.deletionPolicy"),
            ("volumes: [{name: a}]", "spec.volumes[0].owner"),
            ("tags: {cost: 7}", "spec.tags"),
        ] {
            let refused = plan(&world, &manifest(name, spec), &[]).await;
            assert_refused(refused, &[&format!("(stdin):6: {field}")]);
        }
    }
    let after = world.object("shared").await.unwrap();
    assert_eq!(after.resource_version(), before.resource_version());
    assert!(writes_by_commands(&world).await.is_empty());
}

#[tokio::test]
async fn it_takes_files_as_people_keep_them() {
    let world = World::setup().stopped().without_driver().start().await;
    let folder = tempfile::tempdir().unwrap();
    let plan_of = async |args: &[&str]| {
        let mut command = world.cli_command(&[&["plan", "-ojson"], args].concat());
        command.current_dir(folder.path());
        run(command, "").await
    };
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let [one, two] = ["one", "two"].map(|name| manifest(name, "tags: {team: data}"));
    let as_json = |yaml| serde_saphyr::from_str::<Value>(yaml).unwrap();
    let other = "apiVersion: v1\nkind: Namespace\nmetadata: {name: app}\n";
    let both = format!("---\n{other}---\n{one}---\n# Nothing here.\n---\n{two}");
    write("both.yaml", &both);
    let windows = format!("\u{feff}{}", both.replace('\n', "\r\n"));
    write("windows.yaml", &windows);
    let items = json!({"kind": "List", "items": [as_json(&one), as_json(&two)]});
    write("list.json", &format!("{items:#}"));
    write("tree/a.yml", &one);
    write("tree/chart.yaml", "{{- if .Values.enabled }}\n");
    write("tree/notes.txt", &two);
    write("tree/deep/b.json", &as_json(&two).to_string());

    let expected = plan(&world, &both, &["-ojson"]).await.json();
    let names = [0, 1].map(|index| &expected["storages"][index]["name"]);
    assert_eq!(names, ["one", "two"]);
    for args in [
        ["-f", "both.yaml"].as_slice(),
        &["-f", "windows.yaml"],
        &["-f", "list.json"],
        &["-Rf", "tree"],
        &["-f", "tree", "-f", "tree/deep/b.json"],
    ] {
        let outcome = plan_of(args).await;
        assert_eq!(outcome.json(), expected, "{args:?}");
        outcome.success();
    }

    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 [x]\n{}", String::from_iter((1..12).map(level)));
    let reversed = "storageClasses:\n  - name: a\n    gidRange: {start: 9, end: 1}";
    let reversed = format!("{other}---\n{}", manifest("one", reversed));
    let twice = format!("{one}---\n{one}");
    for (text, words) in [
        (&*reversed, "bad.yaml:12: spec.storageClasses[0].gidRange"),
        (&one.replace("  name", "\tname"), "bad.yaml:4: "),
        (&one.replace("v1alpha1", "v1"), "bad.yaml:1: apiVersion"),
        (&twice, "\"one\" is also at bad.yaml:4"),
        (other, "holds no EfsStorage"),
        (&bomb, "alias"),
        (&"#".repeat(9 << 20), "bad.yaml: it is larger than 8 MiB"),
    ] {
        write("bad.yaml", text);
        assert_refused(plan_of(&["-f", "bad.yaml"]).await, &[words]);
    }
    let missing = plan_of(&["-f", "missing.yaml"]).await;
    assert_refused(missing, &["missing.yaml: No such file"]);
}

#[tokio::test]
async fn it_shows_the_new_replica_that_a_changed_replication_makes() {
    let world = World::standard().await;
    world
        .apply_spec(
            "shared",
            "fileSystem: {replication: {region: eu-central-1}}",
        )
        .await;
    world.ready("shared").await;
    let changed =
        "fileSystem: {replication: {region: eu-central-1, availabilityZone: eu-central-1a}}";
    let shown = plan(&world, &manifest("shared", changed), &[]).await.stdout;
    assert_mentions(
        &shown,
        &[
            "stop replicating",
            "to eu-central-1 (waits for the old replication to end)",
            "a new replica",
        ],
    );
}
