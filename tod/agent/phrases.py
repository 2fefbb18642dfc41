"""The agent's fixed sentences, and the Chinese and English words by which it recognises a claim or a wish."""

SENTENCES = {
    "en": {
        "offer": "I found {name}.",
        "described": "I found {name} ({facts}).",
        "about": "{name}: {text}",
        "facts": "{facts}.",
        "fact": "the {slot} is {value}",
        "item": "{slot}: {value}",
        "with": "with {slot}",
        "without": "without {slot}",
        "no_record": "I have no record of the {slot}",
        "no_match": "Sorry, no {domain} matches ({facts}). Would you like to change something?",
        "ask": "Could you tell me the {slots} you would like?",
        "ask_details": "To book it I need the {slots}.",
        "propose": "Shall I book {name} ({facts})?",
        "booked": "Booked: {name} ({facts}).",
        "not_booked": "Nothing has been booked for {name}.",
        "refused": "Sorry, {name} could not be booked. {reason}",
        "unknown": "Sorry, the booking system gave no answer, so I cannot confirm {name}. "
        "Please check with them before booking again.",
        "unclear": "Sorry, I did not follow. Could you put it another way?",
        "goodbye": "You are welcome. Goodbye!",
        "demo_receipt": "(demo)",
        "comma": ", ",
        "and": ", ",
        "space": " ",
    },
    "zh": {
        "offer": "为您找到{name}。",
        "described": "为您找到{name}，{facts}。",
        "about": "{name}：{text}",
        "facts": "{facts}。",
        "fact": "{slot}是{value}",
        "item": "{slot}是{value}",
        "with": "有{slot}",
        "without": "无{slot}",
        "no_record": "{slot}没有记录",
        "no_match": "抱歉，没有符合条件的{domain}（{facts}）。要换个条件吗？",
        "ask": "请问您对{slots}有什么要求？",
        "ask_details": "预订还需要{slots}，请告诉我。",
        "propose": "要为您预订{name}吗？{facts}。",
        "booked": "已为您预订{name}，{facts}。",
        "not_booked": "{name}还没有预订。",
        "refused": "抱歉，{name}没能订上。{reason}",
        "unknown": "抱歉，预订系统没有答复，无法确认{name}是否订上。再次预订前请先向对方核实。",
        "unclear": "抱歉，我没有听明白，请换个说法。",
        "goodbye": "不客气，再见！",
        "demo_receipt": "（演示）",
        "comma": "，",
        "and": "、",
        "space": "",
    },
}

YES = frozenset({"yes", "free", "true", "y", "有", "是", "是的", "可以"})
NO = frozenset({"no", "none", "false", "n", "无", "没有", "否", "不可以"})
NUMERALS = {"两": "2"} | {
    word: str(number)
    for words in ("一 二 三 四 五 六 七 八 九 十", "one two three four five six seven eight nine ten")
    for number, word in enumerate(words.split(), 1)
}

_BOOK = "(?:预[订定约留]|订)"
_UNIT = "[家间趟班列个]"

# Patterns over folded text. The first group is searched in a clause of the model's, the second in the user's.
CUES = {
    "booked": (
        rf"{_BOOK}.{{0,12}}(?:成功|完成|好了|已确认|已生效)|(?:成功|已|能够|完成).{{0,24}}(?:{_BOOK}|安排)"
        r"|[订定约][好到上]了|(?:订|预[定约留]|安排)了|搞定|[为给][您你]保留了|就绪|(?:参考|确认|预[订定]|订单)编?号码?[是为:]"
        r"|(?<!be )(?<!get you )\b(?:booked|reserved)\b|\ball set\b|\bhave a reservation|\bable to (?:book|reserve|get)"
        r"|\b(?:booking|reservation)\b.{0,40}\b(?:success|complete|confirmed|made|set\b)"
        r"|\b(?:made|confirmed|completed) (?:the|your|a|that) (?:booking|reservation)"
        r"|\b(?:reference|confirmation) (?:number |code )?(?:is|:)"
    ),
    "not_booked": (
        rf"(?:无法|不能|未能|没能|没办?法|没有|难|不允许|不接受).{{0,20}}{_BOOK}|{_BOOK}.{{0,12}}(?:失败|[不未没]有?成功|不可用)"
        rf"|都.{{0,12}}被{_BOOK}|[订客]满|订不[到了上]|不成功|没有足够|没有(?:空|可用)|不可用"
        r"|(?:unable|not able|n't|cannot|could not|no way).{0,20}\b(?:book|reserv)"
        r"|unsuccessful|not successful|booking failed|fully booked|booked up|(?:\bnot |n't |\bun)available"
        r"|\bis full\b|(?:\bno|\bnot|n't)\b.{0,24}\b(?:availability|accommodate|tables?|seats|rooms|vacanc)"
    ),
    "regret": r"抱歉|对不起|不好意思|不幸|恐怕|遗憾|\b(?:sorry|unfortunately|afraid|apologi[sz]e)",
    "if": r"如果|一旦|只要|之前|才能|以便|为了|是否|\b(?:if|once|before|whether|so that|in order)\b",
    "none": (
        r"没有(?!问题|关系|其他|别的)|找不到|[没未]找到|无法找到|不存在|没什么"
        r"|\bno (?!problem|worries|trouble)|\bnone\b|\bnothing\b|(?:\bnot|n't) (?:\w+ )?(?:have|find|see|any)"
        r"|unable to (?:find|locate)|cannot find"
    ),
    "not": r"没|不(?!错|客气|过|仅)|无(?!线)|\b(?:no|not|without|neither|nor)\b|n't",
    "unverifiable": (
        r"最(?:早|晚|快|接?近|后|便宜|贵)|第一[班趟列]|总(?:费用|价|票价|金额|计)|[共合]计"
        r"|\b(?:earliest|latest|cheapest|fastest|closest|nearest)\b|\btotal (?:fee|price|cost|is|of)"
    ),
    "counted": (
        rf"(?<![第这那周期十])([两三四五六七八九十]){_UNIT}(?!人|晚|小时)"
        r"|\b(?:are|have|found) (two|three|four|five|six|seven|eight|nine|ten)\b"
    ),
    "bound": r"[前后]|\b(?:before|after|by)\b",
    "courtesy": r"感谢|谢谢|希望|祝|欢迎|\b(?:thank|hope|enjoy|welcome)",
    "question": r"\?|[吗呢]\W*$",
    "booking": rf"{_BOOK}(?!编?号)|\b(?:book|reserve|reservation)\b",
    "decline": (
        rf"(?:不(?!错|如|过)|别(?!的)|无需|没.{{0,3}}(?:打算|准备|想)|取消|暂缓)[^,.。!?]{{0,5}}{_BOOK}"
        rf"|{_BOOK}[^,.。!?]{{0,6}}之前[,我请您你]|\bbefore (?:i |we |you )?(?:book|reserv)"
        r"|^(?:不用|不了|不必|不需要|算了|先不)|^no,? thank|\bcancel|\bnot (?:yet|now)\b"
        r"|(?:n't|\bnot|\bno need|\bnever)\b[^,.!?]{0,24}\b(?:book|reserv)"
    ),
    "agree": (
        r"^(?:好|是|对(?!不)|行|可以|嗯|要(?!不)|当然|没问题|确认|请\W)"
        r"|^(?:yes|yeah|yep|sure|ok|okay|please do)\b"
    ),
    "just_yes": (
        r"^(?:(?:[好是对行嗯]的?|可以|没问题|确认|yes|yeah|sure|okay|ok)[啊吧了]?[ ,.。!]*)+"
        r"(?:请|谢谢|please|thanks)?[.。!]*$"
    ),
    "it": r"(?<!其)它|[他她]们|这[家间趟班]|\b(?:it|its|they|their|them)\b",
    "another": (
        rf"换一?[家间趟班]|换一个|另外?一{_UNIT}|还有(?:别的|其[他它])"
        r"|\banother\b|\b(?:different|other) one\b"
    ),
    "first": rf"第一{_UNIT}|前者|\b(?:first one|former)\b",
    "second": rf"第二{_UNIT}|后者|\b(?:second one|latter)\b",
    "third": rf"第三{_UNIT}|\bthird one\b",
    "goodbye": r"谢谢|感谢|再见|\b(?:thanks?|bye|goodbye)\b",
}
