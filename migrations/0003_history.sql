-- +goose Up

-- Keys sort by their bytes, as they do in memory.
alter table events
    alter column resource type text collate "C",
    alter column namespace type text collate "C",
    alter column name type text collate "C";

-- With these, the past of an object or of a namespace costs the same however long the log is.
create index events_by_object on events (resource, namespace, name, position);
create index events_by_namespace on events (namespace, position);
