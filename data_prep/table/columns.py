"""What a log's headers and speakers mean."""

from collections.abc import Collection, Sequence
from pathlib import Path

from tod.corpus.text import column_key
from tod.errors import UserError, first_few, suggestion

# Each role's usual headers, likeliest first, as `column_key` spells them.
ROLES = {
    "dialogue": "dialogueid dialogid conversationid sessionid chatid dialogue dialog conversation session "
    "chat 会话id 对话id 会话编号 对话编号 会话号 会话 对话 id 编号",
    "speaker": "speaker role sender from author who 角色 说话人 说话者 发言人 发送者 发送方 发送人 身份",
    "text": "text utterance message content body "
    "内容 消息内容 对话内容 聊天内容 消息 文本 话语 发言 发言内容",
    "order": "uttidx turn turnid timestamp 序号 轮次 发送时间 时间戳",
    "domain": "domain 领域",
    "state": "state beliefstate belief slots 对话状态 槽位 状态",
    "acts": "acts act dialogueacts 动作 对话动作",
    "split": "split datasplit 划分 数据集",
}
REQUIRED = ("dialogue", "speaker", "text")
USERS = "user usr customer client visitor guest human u 用户 客户 顾客 访客 买家 客人 用戶 客戶 顧客"
SYSTEMS = (
    "system sys agent assistant bot operator staff wizard s "
    "系统 客服 商家 卖家 机器人 坐席 助手 店员 人工客服 系統"
)
ROW_IDS = ("id", "编号", "序号")  # table columns that no dialogue is about


def named_roles(pairs: Sequence[str]) -> dict[str, str]:
    """`--columns text=消息 …` as a mapping. `state=` says that no column has that role."""
    named = {}
    for pair in pairs:
        role, sign, header = pair.partition("=")
        if not sign or role not in ROLES:
            raise UserError(f"--columns {pair}: write ROLE=HEADER; {suggestion(role, ROLES)}")
        named[role] = header
    return named


def find_header(name: str, headers: Collection[str], source: Path) -> str:
    for header in headers:
        if column_key(header) == column_key(name):
            return header
    raise UserError(f"{source}: no filled column is called {name!r}; {suggestion(name, headers)}")


def find_roles(headers: Collection[str], named: dict[str, str], source: Path) -> dict[str, str]:
    """Role -> header, for the roles that the log has."""
    roles = {role: find_header(name, headers, source) for role, name in named.items() if name}
    free = {column_key(header): header for header in headers if header not in roles.values()}
    for role, usual in ROLES.items():
        if role not in named and (found := [free[key] for key in usual.split() if key in free]):
            roles[role] = found[0]
    if missing := [role for role in REQUIRED if role not in roles]:
        mend = " ".join(f"{role}=HEADER" for role in missing)
        raise UserError(
            f"{source}: name the column with --columns {mend}; the headers are {first_few(headers, 12)}"
        )
    return roles


class Speakers:
    """Tells the user from the system. Once one side's names are given, every other name is the other side."""

    def __init__(self, users: Sequence[str], systems: Sequence[str]) -> None:
        sides = ((USERS.split(), True), (SYSTEMS.split(), False), (users, True), (systems, False))
        self.known = {column_key(name): side for names, side in sides for name in names}
        self.others = bool(systems) if bool(users) != bool(systems) else None

    def is_user(self, name: str) -> bool | None:
        return self.known.get(column_key(name), self.others) if name else None
