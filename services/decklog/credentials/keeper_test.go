package credentials

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

func (k *Keeper) after(wait time.Duration) (changed, retrusted bool) {
	before := k.current.Load().Certificate.Leaf
	k.refresh(time.Now().Add(wait), func(Trust) { retrusted = true })
	return !k.current.Load().Certificate.Leaf.Equal(before), retrusted
}

func TestARunningGatewayRenewsItsCertificateOnce(t *testing.T) {
	t.Parallel()
	keeper, err := initialised(t).KeepIssued(nil)
	check(t, err)
	for _, step := range []struct {
		days int
		want bool
	}{{400, false}, {460, true}, {461, false}} {
		if renewed, retrusted := keeper.after(time.Duration(step.days) * day); renewed != step.want || retrusted {
			t.Errorf("on day %d: renewed = %t, retrusted = %t", step.days, renewed, retrusted)
		}
	}
}

func TestACertificateThatCannotBeStoredIsKeptInMemory(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	// Unlike a mode, this stops root from writing too.
	check(t, os.Mkdir(dir.Path(servingFile), 0o700))
	keeper, err := dir.KeepIssued(nil)
	check(t, err)
	if changed, _ := keeper.after(0); changed {
		t.Error("it was issued again")
	}
	if changed, _ := keeper.after(460 * day); !changed {
		t.Error("it was not renewed")
	}
}

func TestGatewaysWithOtherNamesDoNotFightOverTheFile(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	first, err := dir.KeepIssued([]string{"a.example"})
	check(t, err)
	_, err = dir.KeepIssued([]string{"b.example"})
	check(t, err)
	stored := contents(t, dir)[servingFile]
	if changed, _ := first.after(0); changed || contents(t, dir)[servingFile] != stored {
		t.Error("a certificate was issued again")
	}
}

func TestAGatewayWithoutTheAuthoritysKeyWarnsAndTakesWhatItIsGiven(t *testing.T) {
	t.Parallel()
	home, far := initialised(t), Dir(t.TempDir())
	distribute := func() {
		for _, name := range []string{caFile, servingFile} {
			check(t, os.WriteFile(far.Path(name), []byte(contents(t, home)[name]), secretMode))
		}
	}
	_, err := home.KeepIssued(nil)
	check(t, err)
	distribute()
	keeper, err := far.KeepIssued(nil)
	check(t, err)

	if changed, _ := keeper.after(500 * day); changed || !strings.Contains(keeper.problem, caKeyFile) {
		t.Errorf("when a renewal is due: changed = %t, and the problem is %q", changed, keeper.problem)
	}
	check(t, errors.Join(home.AddAuthority(), home.SwitchAuthority()))
	distribute()
	if changed, retrusted := keeper.after(0); !changed || !retrusted || keeper.problem != "" {
		t.Errorf("after a switch: changed = %t, retrusted = %t, and the problem is %q", changed, retrusted, keeper.problem)
	}
}

func TestEachStepOfReplacingTheAuthorityMayBeRepeated(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	old := contents(t, dir)

	// The first add is interrupted once it has written the key.
	check(t, errors.Join(dir.AddAuthority(), dir.replace(caFile, publicMode, []byte(old[caFile]))))
	if err := dir.SwitchAuthority(); err == nil || contents(t, dir)[caKeyFile] != old[caKeyFile] {
		t.Fatalf("a switch to an authority that nobody trusts: %v", err)
	}
	for i, step := range []func() error{dir.AddAuthority, dir.SwitchAuthority, dir.RetireAuthorities} {
		check(t, errors.Join(step(), step()))
		authorities, err := dir.Authorities()
		if want := []int{2, 2, 1}[i]; err != nil || len(authorities) != want {
			t.Errorf("after step %d: %d authorities, want %d: %v", i+1, len(authorities), want, err)
		}
	}
	if now := contents(t, dir); now[caKeyFile] == old[caKeyFile] || strings.Contains(now[caFile], old[caFile]) {
		t.Error("the old authority is left")
	}
}

func TestOwnCertificateIsPinnedWithoutAnAuthorityAndKeptIfTheNextIsUnfit(t *testing.T) {
	t.Parallel()
	issuer := initialised(t)
	_, err := issuer.KeepIssued(nil)
	check(t, err)
	files := OwnFiles{Certificate: issuer.Path(servingFile), Key: issuer.Path(servingFile)}
	keeper, err := files.Keep("192.0.2.7")
	check(t, err)
	if trust := keeper.Trust(); trust.ServerName != "localhost" || len(trust.Authorities) == 0 {
		t.Errorf("got the name %q, and %d bytes of authorities", trust.ServerName, len(trust.Authorities))
	}

	_, err = issuer.KeepIssued([]string{"a.example"})
	check(t, err)
	if changed, _ := keeper.after(servingLifetime + day); changed || !strings.Contains(keeper.problem, "expired") {
		t.Errorf("an expired certificate: changed = %t, and the problem is %q", changed, keeper.problem)
	}
	if changed, retrusted := keeper.after(0); !changed || !retrusted {
		t.Errorf("a good certificate: changed = %t, retrusted = %t", changed, retrusted)
	}

	files.Authority = initialised(t).AuthorityPath()
	if _, err := files.Keep("localhost"); err == nil || !strings.Contains(err.Error(), "clients would refuse") {
		t.Errorf("with another authority: %v", err)
	}
}
