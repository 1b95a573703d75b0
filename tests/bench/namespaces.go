package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/decklog/decklog/tests/servers"
)

const namespacesPath = "/api/v1/namespaces"

// namespaceRows have a namespace for each object, with a ConfigMap and a binding for the member in each.
func namespaceRows(objects int) []row {
	among := comma(objects) + " namespaces: "
	return []row{
		{name: among + "their creates/s", unit: perSecond, measure: stageRate((*target).storeTenants)},
		{name: among + "RoleBinding creates/s", unit: perSecond, measure: stageRate((*target).bindTenants)},
		{name: among + "ConfigMap creates/s", unit: perSecond, measure: stageRate((*target).furnishTenants)},
		{name: among + "gets/s", unit: perSecond, measure: (*target).tenantGetRate},
		{name: among + "list in one", unit: milliseconds, measure: (*target).tenantListMedian},
		{name: among + "list across all", unit: milliseconds, linear: true, measure: (*target).crossListMedian},
	}
}

// stageRate is the rate of a load that later rows build on.
func stageRate(stage func(*target, context.Context) (timing, error)) measurement {
	return func(t *target, ctx context.Context) (float64, error) { return rate(stage(t, ctx)) }
}

func tenant(i int) string { return fmt.Sprintf("tenant-%06d", i) }

func tenantConfigMaps(i int) string { return namespacesPath + "/" + tenant(i) + "/configmaps" }

func namespaceCreate(name string) servers.Request {
	return post(namespacesPath, fmt.Appendf(nil, `{"metadata":{"name":%q}}`, name))
}

// addNamespace returns once the member may edit a new namespace.
func (t *target) addNamespace(ctx context.Context, name string) error {
	_, err := t.administrator.Expect(ctx, http.StatusCreated, namespaceCreate(name))
	if err == nil {
		_, err = t.administrator.Member(ctx, t.scratch(), memberRole, name)
	}
	return err
}

func (t *target) storeTenants(ctx context.Context) (timing, error) {
	stored := creates(t.objects, func(i int) servers.Request { return namespaceCreate(tenant(i)) }).showing(tenant)
	stored.privileged = true
	return t.once(ctx, "tenants", stored)
}

func (t *target) bindTenants(ctx context.Context) (timing, error) {
	if _, err := t.storeTenants(ctx); err != nil {
		return timing{}, err
	}
	bound := creates(t.objects, func(i int) servers.Request {
		return servers.Binding(tenant(i), memberRole, servers.MemberName)
	})
	bound.privileged = true
	return t.once(ctx, "tenants' bindings", bound.showing(tenant))
}

func (t *target) furnishTenants(ctx context.Context) (timing, error) {
	if _, err := t.bindTenants(ctx); err != nil {
		return timing{}, err
	}
	// Bindings take effect in order, so once that of one more namespace has, they all have.
	return t.onceIn(ctx, "last-tenant", creates(t.objects, func(i int) servers.Request {
		return post(tenantConfigMaps(i), fmt.Appendf(nil, `{"metadata":{"name":"tenancy"},"data":{"key":%q}}`, digest(i, 0)))
	}).showing(tenant))
}

func (t *target) tenantGetRate(ctx context.Context) (float64, error) {
	if _, err := t.furnishTenants(ctx); err != nil {
		return 0, err
	}
	gets := t.getsOf(t.objects, func(i int) servers.Request { return get(tenantConfigMaps(i) + "/tenancy") })
	return rate(t.drive(ctx, gets.showing(tenant)))
}

func (t *target) tenantListMedian(ctx context.Context) (float64, error) {
	if _, err := t.furnishTenants(ctx); err != nil {
		return 0, err
	}
	return t.listMedian(ctx, get(tenantConfigMaps(t.objects/2)), shardLists, listSize{items: 1})
}

func (t *target) crossListMedian(ctx context.Context) (float64, error) {
	if _, err := t.furnishTenants(ctx); err != nil {
		return 0, err
	}
	return t.readMedian(ctx, read{
		request: get("/api/v1/configmaps?fieldSelector=metadata.name%3Dtenancy"), privileged: true,
		repeats: fullLists, check: listSize{items: t.objects}.check,
	})
}
