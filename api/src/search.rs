//! Search by what a server does.

use std::collections::BTreeMap;

use actix_web::web::Data;
use mcpdex_search::{Facet, Hit, Meaning, Query as SearchQuery, Sort};
use mcpdex_service::{
    Answer, FromQuery, Json, MAX_FILTERS, Params, Query, Registry, ServiceSettings,
    check_search_text,
};
use serde::{Serialize, Serializer};
use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{
        ObjectBuilder, Required,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

use crate::cursor::{self, CursorState, PageParams};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchParams {
    #[param(ignore)]
    page: PageParams,
    /// Any text. Without it, every server matches.
    #[param(required = false)]
    q: String,
    /// The default is `relevance`.
    #[param(required = false, inline)]
    sort: Sort,
    #[param(ignore)]
    filters: Filters,
}

impl FromQuery for SearchParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let page = PageParams::from_query(params)?;
        let asked = params.search(page.limit);
        Ok(Self {
            page,
            q: asked.text,
            sort: asked.sort,
            filters: Filters(asked.filters),
        })
    }
}

/// Each facet is a parameter that can be repeated.
struct Filters(Vec<(Facet, String)>);

impl IntoParams for Filters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        filter_parameters(
            "A filter; repeat it for alternatives. `facets` in the answer counts its values.",
        )
    }
}

pub fn filter_parameters(about: &str) -> Vec<Parameter> {
    let facets = Facet::ALL.iter();
    facets.map(|facet| filter_parameter(facet, about)).collect()
}

fn filter_parameter(facet: &Facet, about: &str) -> Parameter {
    ParameterBuilder::new()
        .name(facet.as_str())
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(about))
        .schema(Some(Vec::<String>::schema()))
        .build()
}

impl CursorState for SearchQuery {
    fn checked(mut self, settings: &ServiceSettings) -> Answer<Self> {
        cursor::check_no_nul(&self.text)?;
        check_search_text(&self.text, "cursor", settings)?;
        check_carried_filters(&mut self.filters)?;
        Ok(self)
    }
}

/// Holds the filters of a cursor to the rules for plain parameters.
pub fn check_carried_filters(filters: &mut Vec<(Facet, String)>) -> Answer<()> {
    filters.retain(|(_, value)| !value.is_empty());
    filters.truncate(MAX_FILTERS);
    for (_, value) in filters {
        cursor::check_no_nul(value)?;
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchResults {
    hits: Vec<Hit>,
    /// How many servers match, on all pages.
    total: usize,
    /// How many of them are identical copies, which are under a hit and are not hits themselves.
    folded: usize,
    /// The query with its typos corrected, if it seems to have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    did_you_mean: Option<String>,
    #[schema(inline)]
    meaning: Meaning,
    #[schema(schema_with = facets_schema)]
    facets: BTreeMap<Facet, ValueCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// The values of one facet with their counts. As JSON it is an object, in this order.
struct ValueCounts(Vec<(String, usize)>);

impl Serialize for ValueCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(value, count)| (value, count)))
    }
}

fn facets_schema() -> ObjectBuilder {
    let about = "For each facet, its most common values among all matches, with their counts.";
    let mut schema = ObjectBuilder::new().description(Some(about));
    for facet in Facet::ALL {
        schema = schema.property(facet.as_str(), BTreeMap::<String, usize>::schema());
    }
    schema
}

/// Search names, descriptions and tools
#[utoipa::path(
    get,
    path = "/search",
    operation_id = "search",
    params(SearchParams, PageParams, Filters),
    responses((status = 200, body = SearchResults))
)]
pub async fn search(
    registry: Data<Registry>,
    Query(params): Query<SearchParams>,
) -> Answer<Json<SearchResults>> {
    let limit = params.page.limit;
    // A cursor carries the whole search. Only the size of a page can change beside it.
    let query = match cursor::decode(params.page.cursor, &registry.settings)? {
        Some(carried) => SearchQuery { limit, ..carried },
        None => SearchQuery {
            filters: params.filters.0,
            sort: params.sort,
            ..SearchQuery::new(&params.q, limit)
        },
    };
    let results = registry.search.run(query.clone()).await?;

    let offset = query.offset.saturating_add(limit);
    let has_more = offset < results.hit_count();
    let facets = results.facets.into_iter();
    Ok(Json(SearchResults {
        hits: results.hits,
        total: results.total,
        meaning: results.meaning,
        folded: results.folded,
        did_you_mean: results.did_you_mean,
        facets: facets
            .map(|(facet, counts)| (facet, ValueCounts(counts)))
            .collect(),
        next_cursor: has_more.then(|| cursor::encode(&SearchQuery { offset, ..query })),
    }))
}
