//! Whose logins share a limit. Whoever has one domain can log in as any number of its subdomains.

use mcpdex_model::grant::LoginMethod;

use crate::sql::Sql;

/// The condition that `column` holds this lasting id, or any login within this registrable domain.
pub(crate) fn same_party(column: &'static str, id: &str, domain: Option<&str>) -> Sql {
    let mut condition = sql!("(").push(column).bind(" = ", id);

    // A domain has none of the characters that are special to `LIKE`.
    if let Some(domain) = domain {
        for method in [LoginMethod::Dns, LoginMethod::Http] {
            for pattern in [format!("{method}:{domain}"), format!("{method}:%.{domain}")] {
                condition = condition.push(" OR ").push(column).bind(" LIKE ", pattern);
            }
        }
    }
    condition.push(")")
}
