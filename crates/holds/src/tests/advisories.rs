use mcpdex_model::advisory::AdvisorySeverity::{self, Critical, High, Malware, Moderate, Unknown};

use super::world::World;

fn state(threshold: Option<AdvisorySeverity>, severity: AdvisorySeverity) -> String {
    let mut world = World::new();
    world.hold_on_change = false;
    world.rules.no_advisory_from = threshold;
    world.advisories = [severity].into_iter().collect();
    world.publish("p@1").summary()
}

#[test]
fn malware_needs_no_rule() {
    assert_eq!(state(None, Malware), "1 excluded");
    assert_eq!(state(None, Critical), "1 served");
    assert_eq!(state(None, Unknown), "1 served");
}

#[test]
fn a_rule_excludes_from_its_severity_on_and_what_is_not_rated() {
    assert_eq!(state(Some(High), Moderate), "1 served");
    for severity in [High, Critical, Unknown] {
        assert_eq!(state(Some(High), severity), "1 excluded");
    }
}
