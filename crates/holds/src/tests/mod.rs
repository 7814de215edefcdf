mod digests;
mod property;
mod requests;
mod tables;
mod world;
