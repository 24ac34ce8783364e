"""The JVM, .NET, Ruby, PHP, Elixir and Dart."""

import re
import shlex
from collections.abc import Iterator

from orchestrator.index.map.tools import dynamic, jvm, pub
from orchestrator.index.map.tree import Tree, folder_of
from orchestrator.index.one_test.runner_table import Runner, typed_in

JVM_ENDINGS = ".java .kt .scala .groovy"


def maven(tree: Tree, path: str) -> Iterator[Runner]:
    """From the outermost project, so that the modules that this one needs are built."""
    folder = root = folder_of(path)
    while root and (parent := tree.nearest(folder_of(root), "pom.xml")):
        module = re.escape(root.removeprefix(folder_of(parent)).rstrip("/"))
        if not re.search(rf"<module>\s*(?:\./)?{module}/?\s*<", tree.text(parent)):
            break
        root = folder_of(parent)
    line = f"{'./mvnw' if tree.has(root + 'mvnw') else 'mvn'} test -Dtest=<class>"
    if folder != root:
        module = shlex.quote(folder.removeprefix(root).rstrip("/"))
        line += f" -pl {module} -am -Dsurefire.failIfNoSpecifiedTests=false"
    yield Runner(f"{folder}src/test/", JVM_ENDINGS, typed_in(root, line))


def gradle(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    # Android's and Kotlin Multiplatform's tasks are named after variants, which only Gradle can work out.
    if re.search(r"(?m)^\s*android\s*\{|multiplatform", tree.text(path)):
        return
    root = folder_of(tree.nearest(folder, *jvm.GRADLE_SETTINGS) or path)
    runner = "./gradlew" if tree.has(root + "gradlew") else "gradle"
    project = f" -p {shlex.quote(folder.removeprefix(root).rstrip('/'))}" if folder != root else ""
    # Without its colon, the task would also run in the projects below, which have no such class.
    task = "test" if project else ":test"
    yield Runner(
        f"{folder}src/test/", JVM_ENDINGS, typed_in(root, f"{runner}{project} {task} --tests '*.<class>'")
    )


def sbt(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    yield Runner(f"{folder}src/test/", JVM_ENDINGS, typed_in(folder, "sbt 'testOnly *.<class>'"))


def dotnet(tree: Tree, path: str) -> Iterator[Runner]:
    if re.search(r"Test\.Sdk|MSTest|xunit|NUnit", tree.text(path)):
        line = f"dotnet test {shlex.quote(path)} --filter FullyQualifiedName~<class>"
        yield Runner(folder_of(path), ".cs", line)


def bundler(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    lines = {command.line for command in dynamic.bundler(tree, path).commands}
    if "bundle exec rspec" in lines:
        yield Runner(folder, "_spec.rb", typed_in(folder, "bundle exec rspec <path>"), folder)
    if tree.has(f"{folder}bin/rails"):
        yield Runner(f"{folder}test/", ".rb", typed_in(folder, "bin/rails test <path>"), folder)
    elif "Rake::TestTask" in tree.text(f"{folder}Rakefile") and "bundle exec rake test" in lines:
        yield Runner(f"{folder}test/", ".rb", typed_in(folder, "bundle exec rake test TEST=<path>"), folder)


def composer(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    for command in dynamic.composer(tree, path).commands:
        if command.line in ("vendor/bin/pest", "vendor/bin/phpunit"):
            yield Runner(folder, "Test.php", typed_in(folder, f"{command.line} <path>"), folder)


def mix(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    yield Runner(folder, "_test.exs", typed_in(folder, "mix test <path>"), folder)


def pubspec(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    for command in pub.pubspec(tree, path).commands:
        if command.line in ("dart test", "flutter test"):
            yield Runner(f"{folder}test/", "_test.dart", typed_in(folder, f"{command.line} <path>"), folder)
