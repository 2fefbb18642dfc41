"""What each question of a chat earned."""

from tod.policy.leads.conversation import Chat

GAMMA = 0.9
FILLED = 0.1
CLOSING = {(True, True): 1.0, (True, False): 0.2, (False, True): 0.0, (False, False): -0.5}
"""By whether the action is the human agent's, and whether the chat obtained the lead."""


def rewards(chat: Chat) -> list[float]:
    """The closing reward goes back, discounted, to the question that obtained the lead.

    A chat that closes without a lead has it on its last question, and one that the customer left has none.
    """
    earned, filled = [0.0] * len(chat.questions), set(chat.messages[0].filled)
    for turn, message in enumerate(chat.messages[1:]):
        earned[turn] = FILLED * (not filled.issuperset(message.filled))
        filled.update(message.filled)
    if chat.lead_at:
        earned[chat.lead_at - 1] += CLOSING[True, True] * GAMMA ** (len(earned) - chat.lead_at)
    elif earned and not chat.left:
        earned[-1] += CLOSING[True, False]
    return earned


def discounted_return(chat: Chat) -> float:
    return sum(reward * GAMMA**turn for turn, reward in enumerate(rewards(chat)))
