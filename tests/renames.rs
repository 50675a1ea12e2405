//! An object that is applied under a new name carries on with its data and its claims.

use crate::support::*;

const STORAGE: &str = "
storageClasses: [{name: files}]
volumes: [{name: data, owner: {uid: 1, gid: 1}, claims: [{namespace: default, name: data}]}]";

#[tokio::test]
async fn a_renamed_object_takes_everything_over_while_its_pods_run() {
    for old_policy in ["Retain", "Delete"] {
        let world = World::standard().await;
        world
            .apply_spec(
                "app",
                &format!(
                    "{STORAGE}\ndeletionPolicy: {old_policy}\nnetwork: {{allow: {{vpc: true}}}}"
                ),
            )
            .await;
        let old = world.ready("app").await;
        let id = old.file_system_id.unwrap();
        world.bind_claim("dynamic", "files").await;
        world.run_pod("default", "web", "data").await;
        let volume = async || {
            world
                .bound_volume("default", "data")
                .await
                .unwrap()
                .unwrap()
                .uid()
        };
        let (before, mark) = (volume().await, world.mark().await);

        world.apply_spec("app-prod", STORAGE).await;
        world.delete("app").await;
        let words = [&id, "the EfsStorage app,", "efs-operator adopt app-prod"];
        world
            .assert_reports("app-prod", "Stalled", "FileSystemAmbiguous", &words)
            .await;
        if old_policy == "Delete" {
            world
                .assert_reports("app", "Stalled", "InUse", &["the EfsStorage app-prod"])
                .await;
        }

        world
            .apply_spec("app-prod", &format!("{STORAGE}\nfileSystem: {{id: {id}}}"))
            .await;
        assert_eq!(world.ready("app-prod").await.volumes, old.volumes);
        world.cli(&["adopt", "app-prod", "--yes"]).await.success();
        world.gone("app").await;
        let has_own_group = |status: &EfsStorageStatus| status.security_group_id.is_some();
        let group = world
            .until_status("app-prod", "its own group", has_own_group)
            .await
            .security_group_id
            .unwrap();
        let has_only_that = async || {
            let targets = world.file_system("app-prod").await.mount_targets;
            targets
                .iter()
                .all(|it| it.security_groups == [group.as_str()])
        };
        world
            .until("the old group to be taken off", has_only_that)
            .await;

        assert_eq!(world.ready("app-prod").await.warnings, []);
        assert_eq!(volume().await, before);
        world.assert_claim_works("default", "data").await;
        world.assert_claim_works("default", "dynamic").await;
        world.assert_closed("app-prod").await;
        let is_listed = async || {
            world
                .cli(&["volumes", "app-prod"])
                .await
                .success()
                .contains("dynamic ")
        };
        world
            .until("the record to pass to app-prod", is_listed)
            .await;
        let since = world.since(&mark).await;
        since.assert_no_call(|call| {
            ["FileSystem", "AccessPoint", "MountTarget"]
                .iter()
                .any(|it| call.write && call.operation.ends_with(it))
        });
        world.assert_quiet().await;
    }
}
