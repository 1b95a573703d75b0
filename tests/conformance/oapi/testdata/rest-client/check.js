// Drives openshift-rest-client against a server. restclient_test.go supplies the environment.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { before, test } = require('node:test');
const openshift = require('openshift-rest-client');

const { CLUSTER, CA_FILE, ADMIN_TOKEN, USERNAME, TOKEN, PASSWORD, IMAGE, IMAGE_PROJECT } = process.env;
const project = `${USERNAME}-shop`;

const connect = (user) => openshift({
  config: { apiVersion: 'v1', cluster: CLUSTER, context: { namespace: project }, user },
  request: { ca: fs.readFileSync(CA_FILE) },
});

let member, admin;

before(async () => {
  member = await connect(TOKEN ? { token: TOKEN } : { username: USERNAME, password: PASSWORD });
  admin = await connect({ token: ADMIN_TOKEN });
});

// A 404 resolves with its Status, so every reply is checked for its kind.
function is(kind, reply) {
  assert.deepEqual([reply.kind, reply.apiVersion], [kind, 'v1'], JSON.stringify(reply));
  return reply;
}

const names = (list) => list.items.map((item) => item.metadata.name);
const isGone = (reply) => assert.equal(is('Status', reply).code, 404);

// lifecycle calls each of a module's methods on two objects, whose names begin with the project's.
async function lifecycle(api, kind, fields) {
  const [first, second] = [`${project}-1`, `${project}-2`];
  for (const name of [first, second]) {
    const metadata = { name, labels: { project } };
    assert.equal(is(kind, await api.create({ kind, apiVersion: 'v1', metadata, ...fields })).metadata.name, name);
  }
  const listed = names(is(`${kind}List`, await api.findAll()));
  assert.ok(listed.includes(first) && listed.includes(second), `${listed}`);

  if (api.update) {
    await update(api, kind, first, (object) => { object.metadata.annotations = { ...object.metadata.annotations, note: 'seen' }; });
    assert.equal(is(kind, await api.find(first)).metadata.annotations.note, 'seen');
  }

  assert.equal(is('Status', await api.remove(first)).status, 'Success');
  isGone(await api.find(first));
  is(kind, await api.find(second));

  const removeAll = () => api.removeAll({ qs: { labelSelector: `project=${project}` } });
  if (kind === 'RoleBinding') { // a view of other objects has no collection to delete
    await assert.rejects(removeAll(), { statusCode: 405 });
    is(kind, await api.find(second));
  } else if (api.removeAll) {
    await removeAll();
    isGone(await api.find(second));
  }
}

// update starts again if a controller wrote first.
async function update(api, kind, name, edit, attempts = 5) {
  const object = is(kind, await api.find(name));
  edit(object);
  try {
    return is(kind, await api.update(name, object));
  } catch (error) {
    if (error.statusCode !== 409 || attempts === 1) throw error;
    return update(api, kind, name, edit, attempts - 1);
  }
}

const buildSpec = {
  source: { type: 'Git', git: { uri: 'https://git.example/shop.git' } },
  strategy: { type: 'Source', sourceStrategy: { from: { kind: 'DockerImage', name: 'registry.example/ruby:2.2' } } },
};

test('a project is requested, listed and changed', async () => {
  assert.equal(is('Status', await member.projectrequests.findAll()).status, 'Success');
  is('Project', await member.projectrequests.create({ metadata: { name: project }, displayName: 'The shop' }));
  assert.deepEqual(names(await member.projects.findAll()).sort(), [project, IMAGE_PROJECT].sort());

  const description = 'openshift.io/description';
  await update(member.projects, 'Project', project, (object) => { object.metadata.annotations[description] = 'It sells'; });
  assert.equal((await member.projects.find(project)).metadata.annotations[description], 'It sells');
});

test('buildconfigs', async () => {
  await lifecycle(member.buildconfigs, 'BuildConfig', { spec: buildSpec });

  await member.buildconfigs.create({ metadata: { name: 'web' }, spec: buildSpec });
  const body = JSON.stringify({ kind: 'BuildRequest', apiVersion: 'v1', metadata: { name: 'web' } });
  assert.equal(is('Build', await member.buildconfigs.instantiate('web', { body })).metadata.name, 'web-1');
  assert.equal(is('Build', await member.builds.find('web-1')).status.config.name, 'web');

  await member.buildconfigs.create({ metadata: { name: 'upload' }, spec: { ...buildSpec, source: { type: 'Binary', binary: {} } } });
  const uploaded = await member.buildconfigs.instantiateBinary('upload', { dockerArchive: __filename });
  assert.equal(is('Build', uploaded).metadata.name, 'upload-1');
});

test('builds', () => lifecycle(member.builds, 'Build', { spec: buildSpec }));

test('deploymentconfigs', () => lifecycle(member.deploymentconfigs, 'DeploymentConfig', {
  spec: { replicas: 1, template: { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'web', image: 'web:1' }] } } },
}));

test('imagestreams', () => lifecycle(member.imagestreams, 'ImageStream', {}));

test('imagestreamtags', async () => {
  const tags = member.imagestreamtags;
  const from = { kind: 'ImageStreamTag', namespace: IMAGE_PROJECT, name: `${USERNAME}:latest` };
  const tag = { metadata: { name: 'base:1' }, tag: { from } };

  is('ImageStreamTag', await tags.create(tag));
  assert.equal(is('ImageStreamTag', await tags.find('base:1')).image.metadata.name, IMAGE);
  assert.deepEqual(names(is('ImageStreamTagList', await tags.findAll())), ['base:1']);
  await update(tags, 'ImageStreamTag', 'base:1', (object) => { object.tag.annotations = { note: 'seen' }; });
  assert.equal((await member.imagestreams.find('base')).spec.tags[0].annotations.note, 'seen');
  assert.equal(is('Status', await tags.remove('base:1')).status, 'Success');
  isGone(await tags.find('base:1'));
});

test('routes', () => lifecycle(member.routes, 'Route', { spec: { to: { kind: 'Service', name: 'web' } } }));

test('rolebindings', () => lifecycle(member.rolebindings, 'RoleBinding', { roleRef: { name: 'view' }, userNames: ['guest'] }));

test('groups and clusterrolebindings are the administrator\'s', async () => {
  await assert.rejects(member.groups.findAll(), { statusCode: 403 });
  await lifecycle(admin.groups, 'Group', { users: [USERNAME] });
  await lifecycle(admin.clusterrolebindings, 'ClusterRoleBinding', { roleRef: { name: 'view' }, groupNames: ['auditors'] });
});

test('wrong credentials are refused', async () => {
  const intruder = await connect(TOKEN ? { token: `${TOKEN}x` } : { username: USERNAME, password: 'wrong' });
  await assert.rejects(intruder.projects.findAll(), TOKEN ? { statusCode: 401 } : /401 Unable to authenticate/);
});

test('a project is made by the administrator, and deleted by its owner', async () => {
  const name = `${project}-annex`;
  is('Project', await admin.projects.create({ metadata: { name } }));
  assert.equal(is('Project', await admin.projects.find(name)).status.phase, 'Active');

  assert.equal(is('Status', await member.projects.remove(project)).status, 'Success');
  const left = await admin.projects.find(project);
  assert.ok(left.code === 404 || left.status.phase === 'Terminating', JSON.stringify(left));
});
