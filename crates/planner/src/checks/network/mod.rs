//! The way from each node to its mount target: names, zones and security groups.

pub mod acls;
pub mod groups;
pub mod routes;
pub mod targets;

use routes::{Route, routes};

use super::exam::{Exam, User, vpc_id};
use super::report::{Checked, Findings};
use super::{Cause, Report, Topic};

type RouteCheck = fn(&Exam<'_>, &mut Findings, &str, &[Route]) -> Checked;

pub fn check(exam: &Exam<'_>, report: &mut Report, subject: &str, id: &str, users: &[User]) {
    report.check(subject, Topic::MountTargets, |found| {
        targets::check(exam, found, id, users)
    });
    let along_routes: [(_, RouteCheck); 3] = [
        (Topic::Ingress, groups::check_ingress),
        (Topic::Egress, groups::check_egress),
        (Topic::Acls, acls::check),
    ];
    let routes = routes(exam, id, users);
    if !routes.as_ref().is_ok_and(Vec::is_empty) {
        for (name, check) in along_routes {
            report.check(subject, name, |found| {
                check(exam, found, id, routes.as_ref().map_err(Clone::clone)?)
            });
        }
    }
    if users.iter().any(|user| user.mount.route.needs_dns()) {
        report.check(subject, Topic::Dns, |found| check_dns(exam, found));
    }
}

fn check_dns(exam: &Exam<'_>, found: &mut Findings) -> Checked {
    let vpc_id = vpc_id(exam)?;
    let dns = exam.world.vpc_dns(&vpc_id)?;
    for (is_on, attribute, flag) in [
        (dns.support, "enableDnsSupport", "--enable-dns-support"),
        (
            dns.hostnames,
            "enableDnsHostnames",
            "--enable-dns-hostnames",
        ),
    ] {
        if !is_on {
            found.fault(
                Cause::VpcDnsDisabled,
                format!(
                    "{vpc_id} has {attribute} off, so nodes cannot resolve the file system's name."
                ),
                format!("`aws ec2 modify-vpc-attribute --vpc-id {vpc_id} {flag}`"),
            );
        }
    }
    Ok(())
}
