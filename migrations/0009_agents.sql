-- +goose Up

-- Which agent acts for each control namespace. Heartbeats are not events, so they end here.
create table agent_leases (
    namespace text        primary key,
    holder    text        not null, -- chosen by the agent, and the same across its connections
    line      text        not null, -- the connection over which it last claimed the lease
    expires   timestamptz not null
) with (fillfactor = 50);

-- What events name by digest, such as the manifests of a sync. It outlives its object, and goes only by an erasure.
create table exhibits (
    id        bigint primary key generated always as identity,
    resource  text   collate "C" not null,
    namespace text   collate "C" not null,
    name      text   collate "C" not null,
    digest    text   collate "C" not null,
    position  bigint not null, -- the log's head when it was last handed in
    body      bytea  not null, -- sealed
    unique (resource, namespace, name, digest)
);

alter table exhibits alter column body set storage external;
