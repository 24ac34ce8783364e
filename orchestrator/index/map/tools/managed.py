"""The JVM and .NET: Maven, Gradle, sbt, solutions and project files."""

import posixpath
import re
import shlex

from orchestrator.index.map.build_file import Manifest
from orchestrator.index.map.data import first_match
from orchestrator.index.map.tree import Tree, name_of

_JVM = ("java", "kotlin", "scala")
GRADLE_SETTINGS = ("settings.gradle.kts", "settings.gradle")
GRADLE_BUILDS = ("build.gradle.kts", "build.gradle")


def maven(tree: Tree, path: str) -> Manifest:
    from xml.etree import ElementTree

    manifest = Manifest(path, _JVM, selector="-pl FOLDER")
    try:
        pom = ElementTree.fromstring(tree.text(path).lstrip())
    except ElementTree.ParseError:
        return manifest
    manifest.name = pom.findtext("{*}artifactId", "").strip()
    description = pom.findtext("{*}description", "")
    manifest.description = "" if "${" in description else description
    manifest.members = [(module.text or "").strip() for module in pom.iterfind("{*}modules/{*}module")]
    for key in ("maven.compiler.release", "java.version", "maven.compiler.source"):
        if re.fullmatch(r"[\d.]+", version := pom.findtext(f"{{*}}properties/{{*}}{key}", "")):
            manifest.requires = f"Java {version}"
    mvn = "./mvnw" if tree.has(manifest.folder + "mvnw") else "mvn"
    manifest.add("Build", f"{mvn} package")
    manifest.add("Test", f"{mvn} test")
    plugins = {p.text for p in pom.iterfind("{*}build/{*}plugins/{*}plugin/{*}artifactId")}
    if "maven-checkstyle-plugin" in plugins:
        manifest.add("Lint", f"{mvn} checkstyle:check")
    if "spotless-maven-plugin" in plugins:
        manifest.add("Lint", f"{mvn} spotless:check")
        manifest.add("Format", f"{mvn} spotless:apply")
    if "spring-boot-maven-plugin" in plugins:
        manifest.add("Run", f"{mvn} spring-boot:run")
    return manifest


def gradle(tree: Tree, path: str) -> Manifest:
    manifest = Manifest(path, _JVM, selector=":NAME:TASK")
    folder = manifest.folder
    manifest.members_source = tree.first(folder, *GRADLE_SETTINGS)
    settings = tree.text(manifest.members_source)
    manifest.name = first_match(r"rootProject\.name *= *[\"']([^\"']+)", settings)
    for listed in re.findall(r"(?m)^[ \t]*include\b[ (]((?:\s*[\"'][^\"'\n]+[\"'],?)+)", settings):
        manifest.members += [name.replace(":", "/") for name in re.findall(r"[\"']:?([^\"']+)[\"']", listed)]
    runner = "./gradlew" if tree.has(folder + "gradlew") else "gradle"
    manifest.add("Build", f"{runner} build")
    manifest.add("Test", f"{runner} test")
    build = re.sub(r"(?m)^[ \t]*//.*", "", tree.text(path))
    for plugin, task in (("spotless", "spotlessCheck"), ("ktlint", "ktlintCheck"), ("detekt", "detekt")):
        if plugin in build:
            manifest.add("Lint", f"{runner} {task}")
            break
    if "spotless" in build:
        manifest.add("Format", f"{runner} spotlessApply")
    return manifest


def sbt(tree: Tree, path: str) -> Manifest:
    manifest = Manifest(path, _JVM, selector="NAME/TASK")
    manifest.members = re.findall(r"\bfile\(\"([^\"]+)\"\)", tree.text(path))
    manifest.add("Build", "sbt compile")
    manifest.add("Test", "sbt test")
    return manifest


def dotnet(tree: Tree, path: str) -> Manifest:
    """A solution or a project. It is named in each command, since a folder may hold several."""
    text = tree.text(path)
    manifest = Manifest(path, ("csharp",), name_of(path).rpartition(".")[0])
    manifest.description = first_match(r"<Description>([^<$]+)<", text)
    is_solution = path.endswith((".sln", ".slnx"))
    if is_solution:
        projects = re.findall(r"\"([^\"\n]{1,300}\.(?:cs|fs|vb)proj)\"", text)
        manifest.members = [posixpath.dirname(project.replace("\\", "/")) for project in projects]
    target = shlex.quote(name_of(path))
    manifest.add("Install", f"dotnet restore {target}")
    manifest.add("Build", f"dotnet build {target}")
    if re.search(
        r"(?i)(?:test|spec)[^\"\n]{0,100}proj\"" if is_solution else r"Test\.Sdk|MSTest|xunit", text
    ):
        manifest.add("Test", f"dotnet test {target}")
    if re.search(r"<OutputType>(?:Win)?Exe<|Microsoft\.NET\.Sdk\.Web", text):
        manifest.programs = [(manifest.name, tree.first(manifest.folder, "Program.cs") or path)]
    return manifest
