mod advisories;
mod digests;
mod property;
mod requests;
mod skills;
mod tables;
mod world;
