package demo

import (
	"net/http"
)

// The actors have a prefix, so that nothing is put down to a real user.
const (
	platform   = "demo-platform-team"
	shopTeam   = "demo-shop-team"
	releaseBot = "demo-release-bot"
	builder    = "demo-builder"
	onCall     = "demo-on-call"
	vaultBot   = "demo-vault-bot"
	cleanupBot = "demo-cleanup-bot"
)

const (
	settings = namespaces + "/" + Shop + "/configmaps"
	secrets  = namespaces + "/" + Billing + "/secrets"
)

// play is the story, with a method for each part.
type play struct {
	*stage

	repository    *repository
	repositoryURL string
}

func (p *play) setUp() {
	const project = `
apiVersion: v1
kind: Namespace
metadata:
  name: %s
  annotations: {openshift.io/display-name: %s, openshift.io/description: Made by decklog demo}`

	p.as(platform, "give the shop a project").postf(namespaces, project, Shop, "Web shop")
	p.as(platform, "keep billing apart from the shop").postf(namespaces, project, Billing, "Billing")

	p.as(shopTeam, "settings for the launch").postf(settings, `
apiVersion: v1
kind: ConfigMap
metadata: {name: checkout}
data: {paymentTimeout: 30s, poolSize: "20", retries: "3", banner: ""}`)

	p.as(vaultBot, "issue a key for the payment provider").postf(secrets, `
apiVersion: v1
kind: Secret
metadata: {name: payment-provider}
stringData: {account: demo, apiKey: opens-nothing-1}`)

	p.tellf("Made the projects %s and %s.", Shop, Billing)
}

// misconfigure puts another change between the bad one and its revert, which keeps it.
func (p *play) misconfigure() {
	const checkout = settings + "/checkout"

	bad := p.as(shopTeam, "fail fast, to free connections during the sale").
		patchf(checkout, `data: {paymentTimeout: 300ms, retries: "0"}`).Get("metadata.resourceVersion")
	p.as(releaseBot, "announce the sale").patchf(checkout, `data: {banner: Free shipping this week}`)
	p.as(onCall, "payments time out: the provider needs about 2s").
		write(http.MethodPost, "/history/v1/revert?position="+bad.String(), "", nil)
	p.as(onCall, "the sale needs more connections, and not shorter waits").patchf(checkout, `data: {poolSize: "60"}`)

	p.tellf("%s cut a timeout too far, and %s reverted that.", shopTeam, onCall)
}

func (p *play) rotateSecret() {
	p.as(vaultBot, "scheduled rotation").patchf(secrets+"/payment-provider", `stringData: {apiKey: opens-nothing-2}`)
	p.tellf("%s rotated a Secret.", vaultBot)
}
