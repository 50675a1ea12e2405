//! What objects have in common in AWS is read by one of them, for all.

use crate::support::*;

#[tokio::test]
async fn what_one_object_reads_of_the_vpc_reaches_the_others_before_their_resync() {
    let setup = World::setup().flags(&["--resync-interval", "1h"]);
    let world = setup.start().await;
    world.apply_spec("first", "").await;
    assert_eq!(world.ready("first").await.warnings, []);

    let request = json!({"VpcId": world.cluster().vpc_id, "EnableDnsHostnames": {"Value": false}});
    world.by_hand("ec2:ModifyVpcAttribute", request).await;
    world.apply_spec("second", "").await;
    world.warning("second", "VpcDnsDisabled").await;
    world.warning("first", "VpcDnsDisabled").await;
}
